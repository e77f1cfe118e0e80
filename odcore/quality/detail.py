"""How much of the retina's detail a field shows: the contrast of its vessels, cell by cell."""

from dataclasses import dataclass

import cv2
import numpy as np

from odcore.geometry.field import FIELD_SIZE, field_mask, halved, resample
from odcore.localize.convergence import curvatures
from odcore.networks.views import LOG_LEVELS

USABLE = 0.5
"""From this quality up, a grader could use the photograph."""

_CELLS = 16
_IMPORTANCE = np.maximum(1 - 0.7 * (np.hypot(*(np.indices((_CELLS, _CELLS)) + 0.5) / (_CELLS / 2) - 1)) ** 2, 0.1)
"""The weight of each cell. Graders read the middle of a field, and forgive its rim."""
_FAINT = 0.17
"""The mean contrast at which half of the detail is gone. Under a tenth of IDRiD's training photographs lie below it."""
_LIT = 0, 50, 170, 245
"""Levels of green. Between the middle two a screen shows what the pixels hold, and beyond the outer two nothing."""
_WELL_EXPOSED, _MOST_GAIN = (50, 120), 2.5
"""Mean levels of green. A field outside them is judged as if it were exposed to the nearer, up to this gain."""
_UNLIT = 20, 40
"""Mean levels of the brightest channel, over which a field goes from too dark for any brightening to lit."""
_MOST_MARKED = 0.2
"""The share of cells that reflections or drawn marks may take without adding to the contrast."""
_BOLDEST_VESSEL = 0.3, 15
"""The most that a vessel's green differs from its surroundings': this share of theirs, and so many levels more."""
_LEAST_RED = 1.05
"""A colour photograph has at least this much red for its green. A grey or a red-free one has not."""
_NOT_BLOOD = 0.65, 0.9
"""A range of `neutrality`. Blood lets red through, and has about 0.4. The shadow of an eyelash has 1."""
_ABOVE_NOISE = 0.25, 0.55
"""Ratios of the vessels' contrast to the noise, from none to be seen to plain. Enhancement raises both alike."""
_IN_FOCUS = 0.3, 0.5, 1.1, 1.7
"""Ratios of fine to coarse contrast. It is sound between the middle two; blur lowers it, and noise raises it."""
_LARGEST_DISC = 44
"""A field whose disc is larger is shrunk to match, since it magnifies the vessels without blurring them."""


@dataclass(frozen=True)
class Detail:
    """The colour and vessel contrast of a field. Arrays have a row for each of its 16 x 16 cells in view."""

    weight: np.ndarray
    """How much each cell counts. The weights add up to 1."""
    colour: np.ndarray
    contrast: np.ndarray
    """The curvature across its vessels, in levels of green."""
    coarse_contrast: float
    """The mean contrast of the field at half its size."""
    fine_to_coarse: float
    """The ratio of the contrasts at the two sizes, in which no few cells can stand out."""
    noise: float
    """The curvature across lines of the other sign, in the quieter cells, in levels of green."""
    neutrality: float
    """How much its dark lines dim the red, as a share of how much they dim the green. It is 0 in a grey picture."""

    @classmethod
    def of(cls, pixels: np.ndarray, mask: np.ndarray) -> "Detail":
        """Measure a square RGB field, whose `mask` is 255 inside it."""
        levels = cv2.mean(pixels[::8, ::8])
        in_colour = max(levels[0], levels[2]) > _LEAST_RED * levels[1]
        green = cv2.extractChannel(pixels, 1).astype(np.float32)
        mask = halved(_without_marks(pixels, mask) if in_colour else mask)
        used, weight, dark, bright = _ridges(green, mask)
        small, inside = (cv2.resize(image, (4 * _CELLS,) * 2).astype(np.float32) for image in (pixels, mask))
        colour = _pooled(small * inside[..., None])[used] / (_pooled(inside)[used, None] + 1e-3)
        angiogram = np.ptp(colour, axis=1).max() < 10 and bright.sum() > dark.sum()
        _, coarse_weight, *coarse = _ridges(halved(green), halved(mask))
        (contrast, noise), (coarse_contrast, _) = (
            _surplus(*(pair[::-1] if angiogram else pair)) for pair in ([dark, bright], coarse)
        )
        neutrality = _neutrality(pixels, mask) if in_colour else 0
        ratio = float(weight @ _levelled(contrast) / (coarse_weight @ _levelled(coarse_contrast) + 1e-6))
        return cls(weight, colour, contrast, float(coarse_weight @ coarse_contrast), ratio, noise, neutrality)

    @property
    def quality(self) -> float:
        """The grade from 0 to 1: the mean contrast, lowered for bad exposure, blur, noise and shadows' lines."""
        contrast = _levelled(self.contrast)
        green = self.weight @ self.colour[:, 1] + 1e-3
        gain = min(np.clip(green, *_WELL_EXPOSED) / green, _MOST_GAIN)
        lit = np.interp(max(gain, 1) * self.colour[:, 1], _LIT, (0, 1, 1, 0))  # Dimming brings back nothing burnt out.
        lit_share = self.weight @ lit
        exposure = np.interp((self.weight @ self.colour).max(), _UNLIT, (0, 1))
        focus = np.interp(self.fine_to_coarse, _IN_FOCUS, (0.2, 1, 1, 0.3))
        clearness = np.interp(self.weight @ contrast / (self.noise + 1e-6), _ABOVE_NOISE, (0, 1))
        blood = np.interp(self.neutrality, _NOT_BLOOD, (1, 0.1))
        seen = gain * (self.weight @ (contrast * lit)) * lit_share * exposure * focus * clearness * blood
        # No contrast in the rest makes up for a field that is half lost.
        return float(seen**2 / (seen**2 + _FAINT**2) * np.interp(lit_share, (0.2, 0.8), (0, 1)))


def at_usual_scale(pixels: np.ndarray, disc_radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a field and its mask, shrunk if the disc's radius, in the field's pixels, is that of a crop."""
    mask = field_mask(pixels)
    side = max(round(FIELD_SIZE * _LARGEST_DISC / disc_radius / 32), 4) * 32
    if side >= FIELD_SIZE:
        return pixels, mask
    window = 0, 0, FIELD_SIZE / side, (side, side)
    return resample(pixels, *window), resample(mask, *window)


def _levelled(contrast: np.ndarray) -> np.ndarray:
    """A vessel tree spreads over the whole field, so the few sharpest cells count for no more than the next."""
    return np.minimum(contrast, np.sort(contrast)[int((1 - _MOST_MARKED) * len(contrast))])


def _without_marks(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the mask less the lines that are bolder than any vessel of a colour photograph."""
    green, (share, levels), window = cv2.extractChannel(pixels, 1), _BOLDEST_VESSEL, (11, 11)
    around = cv2.blur(green, window)
    bold = cv2.compare(cv2.absdiff(green, around), cv2.convertScaleAbs(around, alpha=share, beta=levels), cv2.CMP_GT)
    return cv2.subtract(mask, bold & cv2.erode(mask, np.ones(window, np.uint8)))


def _neutrality(pixels: np.ndarray, half_mask: np.ndarray) -> float:
    red, green, blue = cv2.split(halved(pixels))
    red = max(red, blue, key=cv2.mean)  # Some programs swap the two.
    dims_red, dims_green = (cv2.Laplacian(cv2.LUT(plane, LOG_LEVELS), -1, ksize=3) for plane in (red, green))
    inside = cv2.erode(cv2.inRange(half_mask, 255, 255), np.ones((9, 9), np.uint8))
    lines = cv2.copyTo(dims_green.clip(0) ** 2, inside)
    return float(np.vdot(lines, dims_red) / (np.vdot(lines, dims_green) + 1e-9))


def _ridges(green: np.ndarray, half_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return which cells lie in the field, their weights, and the energy of their dark and their bright lines."""
    away_from_rim = cv2.erode(half_mask, np.ones((9, 9), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=0)
    inside = (away_from_rim == 255).astype(np.float32)
    mean, *direction = curvatures(cv2.pyrDown(green))
    # A line curves one way only. A spot's curvature is the same every way, and a saddle's has no mean.
    energy = np.minimum(np.abs(mean), cv2.magnitude(*direction))
    energy *= energy * inside
    area = _pooled(inside) + 1e-6
    used = area >= min(0.1, area.max())
    both, dark = (_pooled(part)[used] / area[used] for part in (energy, energy * (mean > 0)))
    weight = (area * _IMPORTANCE)[used]
    return used, weight / weight.sum(), dark, both - dark


def _surplus(vessels: np.ndarray, opposite: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the contrast that vessels add to each cell, and the noise, which has as many bright lines as dark."""
    # Exudates and a young eye's sheen are bright in some cells only, and must not cancel the vessels there.
    noise = max(np.sort(opposite)[len(opposite) // 4], 0)
    surplus = np.maximum(vessels - opposite, 0.3 * (vessels - 3 * noise))
    return np.sqrt(np.maximum(surplus, 0)), float(np.sqrt(noise))


def _pooled(image: np.ndarray) -> np.ndarray:
    while len(image) % (2 * _CELLS) == 0:
        image = halved(image)
    return cv2.resize(image, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
