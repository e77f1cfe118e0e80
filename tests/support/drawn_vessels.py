"""Vessels of known width and shape round a disc, as binary masks, and haze to hide real ones."""

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree

from odcore.vessels.measures import VesselMaps
from odcore.vessels.view import Disc

SIDE, DISC = 768, Disc(383.2, 384.6, 59.0)
_SQUARE = np.ones((3, 3), bool)
_ALONG = np.linspace(1.0, 5.9, 3000)


def course(height, wavelength):
    """A vessel that leaves the disc in a wave, as complex numbers in radii."""
    return _ALONG + 1j * height * np.sin(2 * np.pi * _ALONG / wavelength)


def drawn(arteries, veins, turn, path):
    """Arteries and veins of these widths in pixels, by turns round the disc, each along `path`."""
    masks = np.zeros((2, SIDE, SIDE), bool)
    places = np.indices((SIDE, SIDE)).T @ (1, 1j) - complex(DISC.x, DISC.y)
    tree = KDTree(np.column_stack([path.real, path.imag]) * DISC.radius)
    for kind, widths in enumerate((arteries, veins)):
        for number, width in enumerate(widths):
            turned = places * np.exp(-1j * (turn + 2 * np.pi * (number + kind / 2) / len(widths)))
            near = (turned.real > 0) & (np.abs(turned.imag) < width + DISC.radius * path.imag.max())
            gaps = tree.query(np.column_stack([turned[near].real, turned[near].imag]), distance_upper_bound=width)[0]
            masks[kind][near] |= gaps < width / 2
    return masks


def maps_of(arteries, veins, disc=DISC, inside=None):
    """The measuring code, given masks in place of the network's maps."""
    inside = np.full(arteries.shape, 255, np.uint8) if inside is None else inside
    # As the network's does, the score holds past a vessel's edge. Falling to 0 there, it would say doubt of the kind.
    beside = binary_dilation(arteries, _SQUARE).astype(np.float32) - binary_dilation(veins, _SQUARE)
    artery_score = np.where(arteries | veins, arteries.astype(np.float32) - veins, beside)
    return VesselMaps(((arteries | veins) & (inside > 0)).astype(np.float32), artery_score, inside, disc)


def true_tortuosity(path):
    """The manual's definition, on the exact curve."""
    arc = np.append(0, np.abs(np.diff(path)).cumsum())
    middles = np.arange(0.5, arc[-1] - 0.5, 0.005)
    start, middle, end = (np.interp(middles + shift, arc, path) for shift in (-0.5, 0, 0.5))
    excess = (1 / np.abs(end - start) - 1)[(np.abs(middle) >= 1.5) & (np.abs(middle) <= 5)]
    return 1 + np.sqrt(excess.clip(0)).mean() ** 2


def true_calibre(widths, branching):
    widths = sorted(widths)[-6:]
    while len(widths) > 1:
        pairs = [branching * np.hypot(widths.pop(0), widths.pop()) for _ in range(len(widths) // 2)]
        widths = sorted(pairs + widths)
    return widths[0]


def hazed(picture, veil):
    """Seen through a cataract, which scatters this share of the light. The sensor's noise is not dimmed."""
    values = np.asarray(picture.filter(ImageFilter.GaussianBlur(veil * picture.width / 800)), np.float32)
    inside = np.asarray(picture).max(axis=2) > 20
    fog = 0.5 * values[inside].mean(0) + 0.5 * values[inside, 0].mean()
    values += veil * (fog - values) + np.random.default_rng(0).normal(0, 1.5, values.shape)
    return Image.fromarray((values.clip(0, 255) * inside[..., None]).astype(np.uint8))
