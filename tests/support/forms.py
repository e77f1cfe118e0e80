"""Every way in which the manual says that a photograph may be saved."""

import io
from functools import partial

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageDraw, ImageOps
from pydicom import Dataset, FileMetaDataset, encaps, uid
from pydicom.pixels import convert_color_space

from tests.support.photographs import encoded

PATIENT = {"PatientName": "Secret^Patient", "PatientID": "SECRET-4711", "PatientBirthDate": "19470911"}


def dicom(pixels, colours, bits=8, frame=None, syntax=uid.ExplicitVRLittleEndian, **header):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.Modality = uid.OphthalmicPhotography8BitImageStorage, "OP"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), colours, bits)
    dataset.file_meta.TransferSyntaxUID = syntax
    if frame:
        dataset.PixelData = encaps.encapsulate([frame])
        dataset["PixelData"].VR = "OB"
    dataset.update(PATIENT | header)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _palette_dicom(picture):
    indexed = picture.quantize()
    table = np.resize(indexed.getpalette(), (256, 3)).astype("<u2") * 257
    header = {}
    for name, column in zip(("Red", "Green", "Blue"), table.T, strict=True):
        header[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        header[f"{name}PaletteColorLookupTableData"] = column.tobytes()
    return dicom(np.asarray(indexed), "PALETTE COLOR", **header)


def _green(picture):
    return np.asarray(picture)[..., 1]


def _deep_tiff(picture):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.asarray(picture).astype(np.uint16) * 16, photometric="rgb")
    return buffer.getvalue()


def _rotated(picture, format, orientation=6, stored=Image.ROTATE_90):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encoded(picture.transpose(stored), format, exif=exif)


def _with_text(picture):
    marked = picture.copy()
    pen, size = ImageDraw.Draw(marked), picture.height // 30
    pen.text((4, 4), "OD 45\n2024-03-05", "white", font_size=size)
    pen.text((4, picture.height - 2 * size), "ID 0000-17", "white", font_size=size)
    return encoded(marked)


def field_box(picture):
    return picture.getchannel("R").point(lambda level: 255 * (level > 30)).getbbox()


def _with_notch(picture):
    left, top, right, bottom = field_box(picture)
    reach, marked = (right - left) / 2, picture.copy()
    x, y = (left + right) / 2 + 0.78 * reach, (top + bottom) / 2 - 0.63 * reach
    ImageDraw.Draw(marked).regular_polygon((x, y, 0.06 * reach), 4, 40, (150, 70, 30))
    return encoded(marked)


SAME_PLACE = {
    "jpeg": partial(encoded, quality=90),
    "jpeg progressive": partial(encoded, progressive=True),
    "jpeg cmyk": lambda p: encoded(p.convert("CMYK")),
    "jpeg rotated": partial(_rotated, format="JPEG"),
    "jpeg upside down": partial(_rotated, format="JPEG", orientation=3, stored=Image.ROTATE_180),
    "png": partial(encoded, format="PNG", compress_level=1),
    "png alpha": lambda p: encoded(p.convert("RGBA"), "PNG", compress_level=1),
    "png palette": lambda p: encoded(p.quantize(), "PNG"),
    "png 16 bits": lambda p: cv2.imencode(".png", np.asarray(p)[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "tiff": partial(encoded, format="TIFF"),
    "tiff lzw": partial(encoded, format="TIFF", compression="tiff_lzw"),
    "tiff rotated": partial(_rotated, format="TIFF"),
    "tiff 12 bits in 16": _deep_tiff,
    "bmp": partial(encoded, format="BMP"),
    "webp": partial(encoded, format="WEBP", method=0),
    "ppm": partial(encoded, format="PPM"),
    "gif": partial(encoded, format="GIF"),
    "jpeg 2000": partial(encoded, format="JPEG2000", quality_layers=[20], irreversible=True),
    "grey": lambda p: encoded(p.convert("L")),
    "red-free": lambda p: encoded(p.getchannel("G")),
    "red-free 12 bits": lambda p: encoded(Image.fromarray(_green(p).astype(np.uint16) * 16), "TIFF"),
    "burnt-in text": _with_text,
    "notch": _with_notch,
    "dicom rgb": lambda p: dicom(np.asarray(p), "RGB"),
    "dicom ybr": lambda p: dicom(convert_color_space(np.asarray(p), "RGB", "YBR_FULL"), "YBR_FULL"),
    "dicom two samples used": lambda p: dicom(np.asarray(p) * np.uint8([1, 1, 0]), "RGB", SamplesPerPixelUsed=2),
    "dicom palette": _palette_dicom,
    "dicom monochrome1": lambda p: dicom(255 - _green(p), "MONOCHROME1"),
    "dicom monochrome2": lambda p: dicom(_green(p).astype(np.uint16) * 16, "MONOCHROME2", 12),
    "dicom jpeg": lambda p: dicom(
        np.asarray(p), "RGB", 8, encoded(p), uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422"
    ),
    "dicom jpeg 2000": lambda p: dicom(
        np.asarray(p), "RGB", 8, encoded(p, "JPEG2000", no_jp2=True, quality_layers=[20]), uid.JPEG2000
    ),
}


def _padded(picture, colour):
    left, top = picture.width // 3, picture.height // 10
    return encoded(ImageOps.expand(picture, (left, top, 17, 3 * top), colour)), lambda x, y: (x - left, y - top)


def _cropped(picture, cut=0.0):
    left, top, right, bottom = field_box(picture)
    top, bottom = top + int(cut * (bottom - top)), bottom - int(cut * (bottom - top))
    return encoded(picture.crop((left, top, right, bottom))), lambda x, y: (x + left, y + top)


def _resized(picture, width):
    scale = picture.width / width
    small = picture.resize((width, round(picture.height / scale)), Image.BILINEAR)
    return encoded(small, quality=90), lambda x, y: ((x + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5)


FORMS = {
    **{name: lambda p, save=save: (save(p), lambda x, y: (x, y)) for name, save in SAME_PLACE.items()},
    "padded unevenly": partial(_padded, colour="black"),
    "white margin": partial(_padded, colour="white"),
    "cropped tight": _cropped,
    "cut off at top and bottom": partial(_cropped, cut=0.1),
    "250 px wide": partial(_resized, width=250),
    "8000 px wide": partial(_resized, width=8000),
}
"""Each gives the file's bytes, and what maps a place in that file back to the photograph."""
