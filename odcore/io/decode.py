"""Turns a file's bytes into a `Photograph`, or says why it cannot."""

import io
import re
import warnings
from dataclasses import replace

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from odcore.errors import PhotographError
from odcore.io.formats import is_dicom
from odcore.io.photograph import MAX_BYTES, Photograph, check_size, from_array, several_frames, too_many_pixels

READER_VERSION = 1
"""Raise this when the reader learns something, and files that it refused are tried again."""

# Pillow's other plug-ins are not wanted here: one of them runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM", "GIF", "JPEG2000", "AVIF")
# EXIF orientation: transpose, then mirror left to right, then top to bottom.
_ORIENTATIONS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise PhotographError(f"too large: over {MAX_BYTES // 10**6} MB")


def decode(data: bytes, shortest_side: int | None = None) -> Photograph:
    """Decode an image or DICOM file. A JPEG is reduced as far as `shortest_side` allows."""
    if not data:
        raise PhotographError("the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"):  # They may quote a patient's details.
            if is_dicom(data):
                from odcore.io.dicom import decode_dicom

                return decode_dicom(data, shortest_side)
            return _decode_image(data, shortest_side)
    except (PhotographError, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels() from None
    except UnidentifiedImageError:
        raise PhotographError("not an image in a format that odscreen reads") from None
    except Exception:  # Decoders raise nearly every type on damaged input.
        raise PhotographError("the file is truncated or damaged") from None


def from_pillow(image: Image.Image) -> Photograph:
    check_size(*image.size)
    _check_single_frame(image)
    image.load()  # Loading a TIFF applies its orientation and removes the tag.
    if image.mode not in ("L", "RGB", "RGBA", "LA", "F") and not image.mode.startswith("I"):
        array = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    else:
        array = np.asarray(image)
    return _upright(from_array(array), image)


def decode_jpeg(data: bytes, shortest_side: int | None) -> Photograph:
    """Decode a JPEG as it is stored, whatever its EXIF orientation."""
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    check_size(*image.size)
    return _decode_jpeg(data, image, shortest_side)


def _decode_image(data: bytes, shortest_side: int | None) -> Photograph:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    check_size(*image.size)
    if image.format in ("JPEG", "MPO"):
        return _upright(_decode_jpeg(data, image, shortest_side), image)
    if image.mode in ("RGB", "RGBA") and _may_have_deep_colour(image):
        _check_single_frame(image)
        return from_array(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH))
    return from_pillow(image)


def _may_have_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow keeps the top 8 bits of 16, which would leave a 12-bit photograph 16 levels."""
    layout = str(image.tile[0].args) if image.tile else ""
    return image.format == "JPEG2000" or (image.format != "BMP" and ";16" in layout) or "65535" in layout


def _decode_jpeg(data: bytes, image: Image.Image, shortest_side: int | None) -> Photograph:
    width, height = image.size
    if image.format == "MPO" and any("Multi-Frame" in e["Attribute"]["MPType"] for e in image.mpinfo[0xB002]):  # type: ignore[attr-defined]
        raise several_frames()
    step = next((s for s in (8, 4, 2) if shortest_side and min(width, height) >= s * shortest_side), 1)
    pixels = None
    try:
        # Unlike Pillow, this decoder reports data that ends early instead of painting the rest grey.
        pixels = simplejpeg.decode_jpeg(data, min_width=-(-width // step), min_height=-(-height // step))
    except ValueError as complaint:
        if _loses_pixels(str(complaint), data):
            raise
    if pixels is None or image.mode == "CMYK":
        image.draft(None, (width // step, height // step))
        pixels = np.asarray(image.convert("RGB"))
    return Photograph(pixels, width, height, step)


def _loses_pixels(complaint: str, data: bytes) -> bool:
    """Whether libjpeg's complaint means damage. Sound cameras write stray bytes between segments."""
    stray = re.search(r"(\d+) extraneous bytes before marker 0xd[0-79]", complaint)
    if stray:
        count, end = int(stray[1]), data.rfind(b"\xff\xd9")
        return count > 32 and any(data[end - count + 8 : end])
    return re.search("premature end|bad huffman|bad arithmetic|instead of rst", complaint, re.IGNORECASE) is not None


def _check_single_frame(image: Image.Image) -> None:
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return
    # A TIFF's second page is often a preview of its first.
    area = image.width * image.height
    image.seek(1)
    is_preview = image.format == "TIFF" and image.width * image.height <= area / 3
    image.seek(0)
    if not is_preview:
        raise several_frames()


def _upright(photograph: Photograph, image: Image.Image) -> Photograph:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation not in _ORIENTATIONS:
        return photograph
    transpose, mirror_x, mirror_y = _ORIENTATIONS[orientation]
    pixels, width, height = photograph.pixels, photograph.width, photograph.height
    if transpose:
        pixels, width, height = cv2.transpose(pixels), height, width
    if mirror_x:
        pixels = cv2.flip(pixels, 1)
    if mirror_y:
        pixels = cv2.flip(pixels, 0)
    # A reduced JPEG's last pixel overhangs the edge, and mirroring brings that to the front.
    overhang = width - pixels.shape[1] * photograph.step, height - pixels.shape[0] * photograph.step
    origin = mirror_x * overhang[0], mirror_y * overhang[1]
    return replace(photograph, pixels=pixels, width=width, height=height, origin=origin)
