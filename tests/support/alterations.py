"""Alterations that leave the eye as it was, made by other code than training uses.

Each takes a Pillow image and its row, and gives a Pillow image with pixels of the same size.
"""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from tests.support.copies import annotated, brightened, equalised, flattened
from tests.support.photographs import encoded


def cropped(picture, row, radii=3.3):
    """A square round the disc, which holds the whole calibre zone."""
    half = radii * row.disc_radius
    return picture.crop((row.disc_x - half, row.disc_y - half, row.disc_x + half, row.disc_y + half))


def narrow_field(picture, row):
    square = cropped(picture, row, 4.2)
    circle = Image.new("L", square.size)
    ImageDraw.Draw(circle).ellipse((0, 0, *square.size), 255)
    return Image.composite(square, Image.new("RGB", square.size), circle)


def outlined(picture, row):
    picture = picture.copy()
    for share, colour in ((1, "lime"), (0.5, "blue")):
        place, radius = (row.disc_x, row.disc_y), share * row.disc_radius
        ImageDraw.Draw(picture).circle(place, radius, outline=colour, width=max(round(row.disc_radius / 25), 1))
    return picture


def equalised_by_channel(picture, _):
    return Image.fromarray(cv2.merge([cv2.createCLAHE(3.0).apply(np.asarray(band)) for band in picture.split()]))


def small_jpeg(picture, _):
    """Reduced to 600 px high and saved, and then enlarged again."""
    small = picture.resize((600 * picture.width // picture.height, 600), Image.LANCZOS)
    return Image.open(io.BytesIO(encoded(small, quality=85))).resize(picture.size, Image.BICUBIC)


def with_reflections(picture, _):
    """White spots and a ring, as a lens reflects the flash."""
    light, unit = Image.new("L", picture.size), picture.height / 512
    pen, middle = ImageDraw.Draw(light), np.array(picture.size) / 2
    for x, y, radius in ((-70, 35, 26), (-30, -60, 16), (20, 80, 9), (90, 50, 12), (-110, -40, 6)):
        pen.circle(tuple(middle + unit * np.array([x, y])), unit * radius, 200)
    pen.circle(tuple(middle + unit * np.array([40, -20])), unit * 38, outline=200, width=round(7 * unit))
    return Image.composite(
        Image.new("RGB", picture.size, "white"), picture, light.filter(ImageFilter.GaussianBlur(unit))
    )


def with_arrow(picture, _):
    picture, unit = picture.copy(), picture.height / 512
    tip = np.array(picture.size) / 2
    for end in ((-130, 110), (-36, 4), (-10, 34)):
        ImageDraw.Draw(picture).line([*tip, *(tip + unit * np.array(end))], "black", round(5 * unit))
    return picture


def with_grid(picture, _):
    """The rings and spokes by which graders divide the macula."""
    picture, unit, (x, y) = picture.copy(), picture.height / 512, np.array(picture.size) / 2
    pen, width = ImageDraw.Draw(picture), round(2 * unit)
    for radius in (20, 60, 120):
        pen.circle((x, y), unit * radius, outline="navy", width=width)
    for side in (-85 * unit, 85 * unit):
        pen.line([x - side, y - 85 * unit, x + side, y + 85 * unit], "navy", width)
    return picture


def with_lashes(picture, _):
    """The soft shadows of eyelashes, which reach down from the top."""
    shadow, unit = Image.new("L", picture.size), picture.height / 512
    for x in np.linspace(0.2, 0.8, 9) * picture.width:
        ImageDraw.Draw(shadow).arc([x - 60 * unit, -200 * unit, x + 40 * unit, 260 * unit], 0, 60, 110, round(4 * unit))
    return Image.composite(Image.new("RGB", picture.size), picture, shadow.filter(ImageFilter.GaussianBlur(2 * unit)))


def sharpened(picture, _):
    return picture.filter(ImageFilter.UnsharpMask(picture.height / 300, 150, 0))


OF_SOUND = {
    "cropped": cropped,
    "narrow field": narrow_field,
    "half the brightness": lambda picture, _: ImageEnhance.Brightness(picture).enhance(0.5),
    "quarter turn": lambda picture, _: picture.transpose(Image.ROTATE_90),
    "inverted": lambda picture, _: picture.transpose(Image.ROTATE_180),
    "equalised": lambda picture, _: equalised(picture),
    "equalised by channel": equalised_by_channel,
    "flattened": lambda picture, _: flattened(picture),
    "red and blue swapped": lambda picture, _: Image.merge("RGB", picture.split()[::-1]),
    "outlined": outlined,
    "small JPEG": small_jpeg,
}
OF_RUINED = {
    "reflections": with_reflections,
    "arrow": with_arrow,
    "grid": with_grid,
    "lashes": with_lashes,
    "equalised": OF_SOUND["equalised"],
    "equalised by channel": equalised_by_channel,
    "flattened": OF_SOUND["flattened"],
}
UNTUNED_OF_SOUND = {
    "turned 40 degrees": lambda picture, _: picture.rotate(40, Image.BICUBIC, expand=True),
    "gamma and saturation": lambda picture, _: brightened(picture),
    "sharpened": sharpened,
}
UNTUNED_OF_RUINED = {"text": lambda picture, _: annotated(picture), "sharpened": sharpened}
"""No design or constant was chosen by the `UNTUNED` kinds."""
