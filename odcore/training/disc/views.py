"""Draws random views of an outlined disc, with other shapes of cup, atrophy, other cameras and their faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from odcore.disc.outline import Outline
from odcore.disc.outlining import CROP_MIDDLE, CROP_RADIUS, CROP_SIZE, VIEW_RADIUS, VIEW_SIZE, standardise_view
from odcore.geometry.field import halved
from odcore.training.augmentation.camera import add_haze, add_lens_reflex, compress, equalise, simulate_camera
from odcore.training.augmentation.canvas import Canvas, ramp
from odcore.training.augmentation.disease import add_crescent

_MIDDLE = (VIEW_SIZE - 1) / 2
_OFFSETS_FROM_MIDDLE = cv2.merge(list(np.indices((VIEW_SIZE, VIEW_SIZE), np.float32)[::-1] - _MIDDLE))
_SHARP_BLUR = 0.02
"""The blur that even a sharp photograph has, as a Gaussian's sigma in disc radii."""


@dataclass(frozen=True, eq=False)
class DiscSample:
    """A sample prepared for the cup network: a crop, its outlines where they are known, and its blur in disc radii."""

    pixels: np.ndarray
    disc: Outline | None = None
    cup: Outline | None = None
    blur: float = 0

    @cached_property
    def masks(self) -> np.ndarray:
        """The share of each pixel that is disc and that is cup, from 0 to 255, channels last."""
        empty = np.zeros_like(self.pixels[..., 0])
        return cv2.merge([outline.drawn(CROP_SIZE) if outline else empty for outline in (self.disc, self.cup)])


def cup_batch(
    labelled: Sequence[DiscSample],
    model_labelled: Sequence[DiscSample],
    without_disc: Sequence[DiscSample],
    rng: np.random.Generator,
) -> list[Mapping[str, np.ndarray]]:
    """Draw sixteen views: one without a disc, up to ten that are model-labelled, and the rest from people's masks."""
    # Few photographs have a cup, so each of those comes up three times as often.
    weighted = [sample for sample in labelled for _ in range(3 if sample.cup else 1)]
    count = min(16 * len(model_labelled) // (len(model_labelled) + len(labelled)), 10)
    pools = [model_labelled] * count + [weighted] * (15 - count) + [without_disc]
    return [_draw_view(pool[int(rng.integers(len(pool)))], rng) for pool in pools]


def _draw_view(sample: DiscSample, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return the network's input as `views`, and its targets: 2 x 32 x 32 `masks` and the `blur` in disc radii."""
    points = _source_points(sample.disc or Outline(CROP_MIDDLE, np.array([CROP_RADIUS])), rng)
    pixels, masks = (cv2.remap(image, points, None, cv2.INTER_LINEAR) for image in (sample.pixels, sample.masks))
    canvas = Canvas.of(pixels, (_MIDDLE, _MIDDLE), VIEW_RADIUS, rng)
    if sample.disc and canvas.chance(0.3):
        disc = cv2.GaussianBlur(masks[..., 0], (0, 0), canvas.uniform(0.6, 1.6))
        add_crescent(canvas, 1 - disc / np.float32(255))
    if canvas.chance(0.05):
        add_lens_reflex(canvas, canvas.beside_disc(canvas.uniform(1.8, 2.6)))
    if canvas.chance(0.6):
        canvas.planes *= np.exp(canvas.noise(3.5) * canvas.uniform(0, 0.15))
    blur = 0.012 * 18 ** (rng.random() ** 1.5) if canvas.chance(0.4) else 0
    if blur:
        add_haze(canvas, blur, canvas.uniform(0, 0.5) if canvas.chance(0.8) else canvas.uniform(0.5, 0.9))
        # A camera adds its grain after the blur, so smoothness must not be what gives blur away.
        canvas.planes += canvas.noise(canvas.uniform(0.02, 0.07)) * canvas.uniform(0, 0.006)
    if canvas.chance(0.06):  # The edge of the camera's field.
        canvas.planes *= ramp(6 - canvas.distance(canvas.beside_disc(canvas.uniform(4, 4.8))), 0.05)
    if canvas.chance(0.65):
        pixels = simulate_camera(canvas, 0.4)
    else:
        canvas.planes *= np.exp(rng.normal(0, 0.1, (3, 1, 1)) + rng.normal(0, 0.15))
        pixels = canvas.pixels()
    if canvas.chance(0.25):
        pixels = equalise(pixels, int(rng.integers(1, 4)), rng)
    if canvas.chance(0.3):
        pixels = compress(pixels, canvas.uniform(65, 95))
    masks = halved(masks, 2).transpose(2, 0, 1) / np.float32(255)
    total_blur = np.hypot(blur, max(sample.blur, _SHARP_BLUR), dtype=np.float32)
    return {"views": standardise_view(pixels), "masks": masks, "blur": total_blur}


def _source_points(disc: Outline, rng: np.random.Generator) -> np.ndarray:
    """Choose a random warp, and return for each pixel of a view the (x, y) of the crop that it shows."""
    squash = float(np.exp(rng.normal(0.02, 0.07)))
    stretch = squash * rng.choice((-1, 1)), rng.choice((-1, 1)) / squash
    turn, step = rng.normal(0, 0.25), disc.radius / VIEW_RADIUS * np.exp(rng.normal(0, 0.11))
    linear = step * np.diag(stretch) @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    points = cv2.transform(_OFFSETS_FROM_MIDDLE, np.column_stack([linear, rng.normal(disc.centre, 0.09 * disc.radius)]))
    if rng.random() < 0.6:  # Shrink, swell and move the cup, or the disc's edge alone would predict it.
        outward = points - np.array(disc.centre, np.float32)
        depth = np.maximum(1 - np.hypot(outward[..., 0], outward[..., 1]) / np.float32(disc.radius), 0)[..., None]
        shrink = (rng.uniform(-0.4, 0.75) + rng.normal(0, 0.12, 2)).astype(np.float32)
        points += depth * (outward * shrink + rng.normal(0, 0.1 * disc.radius, 2).astype(np.float32))
    return points
