"""Draws random patches of fields with their vessel masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from odcore.geometry.field import apply_mask, field_mask, halved
from odcore.training.augmentation.camera import add_haze, compress, equalise, simulate_camera
from odcore.training.augmentation.canvas import Canvas, ramp
from odcore.training.augmentation.disease import add_disease
from odcore.training.run import Round
from odcore.vessels.network import ARTERY, VEIN
from odcore.vessels.view import TYPICAL_VIEW_RADIUS, VIEW_SIZE, Disc, normalise_contrast

_SIDE = 224
_SIZE = _SIDE, _SIDE
_NEAR = 0.2
"""The share of patches in which any artery is laid near any vein."""
_AROUND = np.array([[-2, 2, 0, 0], [0, 0, -2, 2]])[..., None]
"""The offsets in rows and in columns of four pixels round a point."""
_ROUND = (np.hypot(*np.indices((21, 21)) - 10) <= 10).astype(np.uint8)


@dataclass(frozen=True)
class VesselSample:
    """A sample prepared for the vessel network: its field at `VIEW_SIZE`, and whatever is known of it."""

    pixels: np.ndarray
    disc: Disc | None
    vessels: np.ndarray | None = None
    """The share of each pixel that is vessel, from 0 to 255."""
    kinds: np.ndarray | None = None
    """1 on arteries, -1 on veins and 0 where the kind is not known."""
    model_labelled: bool = False
    """Whether `vessels` is the network's own answer."""


@dataclass
class _Patch:
    pixels: np.ndarray
    vessels: np.ndarray
    kinds: np.ndarray


def vessel_batch(
    samples: Sequence[VesselSample], round_: Round, rng: np.random.Generator
) -> list[Mapping[str, np.ndarray]]:
    """Draw three patches with people's masks, and two with the network's own where there are any."""
    drawn, own = ([sample for sample in samples if sample.model_labelled == by_model] for by_model in (False, True))
    return [_draw_view(pool[rng.integers(len(pool))], round_, rng) for pool in [drawn] * 3 + [own or drawn] * 2]


def _draw_view(sample: VesselSample, round_: Round, rng: np.random.Generator) -> dict[str, np.ndarray]:
    cut = _patch(sample, round_.touching, rng)
    inside = cv2.erode(field_mask(cut.pixels), np.ones((5, 5), np.uint8))
    vessels = cv2.copyTo(cut.vessels, inside)
    # Fine vessels are most of the length and little of the area, so they count for more.
    fine = vessels * ramp(0.5 - cv2.dilate(cv2.blur(vessels, (5, 5)), np.ones((5, 5), np.uint8)), 0.2)
    weights = np.full_like(vessels, 0.3) if sample.model_labelled else 1 + 3 * fine
    ground = np.empty_like(cut.pixels)
    ground[:] = cv2.mean(cut.pixels, inside)[:3]
    filled = cv2.copyTo(cut.pixels, inside, ground)
    looks = _augment(filled, rng, round_.small_jpegs), _retake(filled, rng)
    view, retake = (normalise_contrast(apply_mask(look, inside)) for look in looks)
    targets = {"vessels": vessels, "weights": weights, "kinds": halved(cut.kinds * vessels)}
    return {"views": view, "retakes": retake} | targets


def _patch(sample: VesselSample, touching: float, rng: np.random.Generator) -> _Patch:
    """Cut a patch. A fifth get an artery laid near a vein, and a further share get two wide ones `touching`."""
    zoom, heading = np.exp(rng.uniform(-0.2, 0.35)), rng.uniform(0, 180)
    middle = _SIDE / 2 + rng.uniform(-30, 30, 2)
    kind, wide = 0, False
    if sample.kinds is not None and (draw := rng.random()) < _NEAR + touching:
        kind, wide = rng.choice([ARTERY, VEIN]), draw >= _NEAR
    cut = _cut(sample, kind, wide, middle, heading, zoom, rng)
    if kind:
        apart, angle = (rng.choice([-zoom, zoom]) * rng.uniform(3, 7), 3) if wide else (rng.uniform(-9, 9), 8)
        beside = middle + apart * np.array([-np.sin(np.radians(heading)), np.cos(np.radians(heading))])
        _lay_over(cut, _cut(sample, -kind, wide, beside, heading + rng.normal(0, angle), zoom, rng), -kind)
    return _Patch(*(cv2.flip(layer, 1) for layer in vars(cut).values())) if rng.random() < 0.5 else cut


def _cut(
    sample: VesselSample,
    kind: int,
    wide: bool,
    middle: np.ndarray,
    heading: float,
    zoom: float,
    rng: np.random.Generator,
) -> _Patch:
    """Cut a patch with a vessel of this `kind`, or of any, passing through `middle` at `heading` degrees."""
    assert sample.vessels is not None
    share = sample.vessels
    kinds = np.zeros(share.shape, np.int8) if sample.kinds is None else sample.kinds
    columns, rows = places = rng.integers(40, VIEW_SIZE - 40, (2, 1000 if wide else 200))
    suits = (share[rows, columns] > 127) & (kinds[rows, columns] * kind == abs(kind))
    if wide:  # Prefer the middle of a vessel that is 4 px across.
        suits = suits * share[rows + _AROUND[0], columns + _AROUND[1]].min(0).clip(1, 127)
    x, y = places[:, suits.argmax()].tolist()
    moments = cv2.moments(share[y - 10 : y + 11, x - 10 : x + 11] * _ROUND)
    course = np.degrees(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2
    turn = cv2.getRotationMatrix2D((x, y), course - heading + rng.choice([0, 180]), zoom)
    turn[:, 2] += middle - (x, y)
    pixels, vessels = (cv2.warpAffine(layer, turn, _SIZE, flags=cv2.INTER_CUBIC) for layer in (sample.pixels, share))
    kinds = cv2.warpAffine(kinds.view(np.uint8), turn, _SIZE, flags=cv2.INTER_NEAREST).view(np.int8)
    return _Patch(pixels, vessels / np.float32(255), kinds)


def _lay_over(cut: _Patch, other: _Patch, kind: int) -> None:
    """Add the other's vessels of one kind. Where an artery runs against a vein, only this gives both a true label."""
    inside = cv2.erode(field_mask(other.pixels), np.ones((9, 9), np.uint8)) > 0
    taken = (other.kinds == kind) & inside
    reach = cv2.GaussianBlur(cv2.dilate(taken.astype(np.float32), None), (0, 0), 1)
    smooth = cv2.GaussianBlur(other.pixels, (0, 0), 1)
    ground = cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((17, 17), np.uint8)), (5, 5))
    let_through = 1 + reach[..., None] * ((other.pixels + np.float32(2)) / (ground + np.float32(1)) - 1).clip(max=0.1)
    cut.pixels = cv2.convertScaleAbs(cut.pixels * let_through)
    added = other.vessels * taken
    cut.kinds = np.sign(cut.kinds * (cut.vessels > 0.3) + kind * (added > 0.3)).astype(np.int8)
    cut.vessels = np.maximum(cut.vessels, added)


def _retake(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a second look at a patch, which the network must answer alike: as it is, edited or with fewer pixels."""
    if rng.random() < 0.25:
        pixels = equalise(pixels, _SIDE // 100, rng)
    return _fewer_pixels(pixels, rng) if rng.random() < 0.25 else pixels


def _fewer_pixels(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = int(_SIDE * rng.uniform(0.55, 0.9))
    return cv2.resize(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), _SIZE)


def _small_jpeg(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A small JPEG keeps colour more coarsely than a vessel is wide, which makes arteries look like veins."""
    side = int(_SIDE * rng.uniform(0.55, 1))
    small = compress(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), rng.uniform(72, 97))
    return cv2.resize(small, _SIZE, interpolation=rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))


def _augment(pixels: np.ndarray, rng: np.random.Generator, small_jpegs: float) -> np.ndarray:
    canvas = Canvas.of(pixels, (-_SIDE, 0), TYPICAL_VIEW_RADIUS, rng)
    if canvas.chance(0.2):
        add_disease(canvas, 0.6)
    if canvas.chance(0.35):
        _choroid(canvas)
    if canvas.chance(0.55):
        _out_of_focus(canvas)
    pixels = simulate_camera(canvas, 0.3) if canvas.chance(0.65) else canvas.pixels()
    if (draw := rng.random()) < small_jpegs:
        return _small_jpeg(pixels, rng)
    if draw < small_jpegs + 0.3:
        pixels = _fewer_pixels(pixels, rng)
    return compress(pixels, canvas.uniform(70, 95)) if canvas.chance(0.2) else pixels


def _out_of_focus(canvas: Canvas) -> None:
    """Blur widens how a vessel looks, and the network must learn to give its width all the same."""
    across, angle = canvas.uniform(1, 5), canvas.uniform(0, np.pi)
    y, x = np.indices((15, 15), np.float32) - 7
    turned = (x + 1j * y) * np.exp(1j * angle)
    distance = np.hypot(turned.real, turned.imag * canvas.uniform(1, 1.6)) / across  # Astigmatism makes it oval.
    spot = ramp(1.15 - distance, 0.3) if canvas.chance(0.5) else np.exp(-2 * distance**2)
    canvas.planes = np.stack([cv2.filter2D(plane, -1, spot / spot.sum()) for plane in canvas.planes])
    if canvas.chance(0.5):  # A cloudy lens spreads some of the light much further.
        canvas.planes += (canvas.blurred(canvas.uniform(0.04, 0.15)) - canvas.planes) * canvas.uniform(0.2, 0.7)
    add_haze(canvas, 0.005, canvas.uniform(0, 0.85) ** 2)
    if canvas.chance(0.7):  # The sensor's noise stays sharp.
        canvas.planes += canvas.rng.standard_normal((_SIDE, _SIDE), np.float32) * canvas.uniform(0.001, 0.005)


def _choroid(canvas: Canvas) -> None:
    """Paint the streaks that show through a pale fundus. The dark gaps between them pass for vessels."""
    across, angle = canvas.uniform(2.5, 7), canvas.uniform(0, np.pi)
    along = across * canvas.uniform(2.5, 7)
    cos, sin = np.cos(angle), np.sin(angle)
    warp = np.array([[cos / along, sin / along, 0], [-sin / across, cos / across, 0]])
    noise, flags = canvas.rng.standard_normal((96, 96), np.float32), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    streaks = np.tanh(cv2.warpAffine(noise, warp, (_SIDE, _SIDE), flags=flags, borderMode=cv2.BORDER_WRAP))
    strength = ramp(canvas.noise(3) + 1, 1.5) * canvas.uniform(0.02, 0.12)
    canvas.planes *= 1 + streaks * strength * canvas.colour(canvas.uniform(0.3, 1.2), 1, canvas.uniform(0.3, 1))
