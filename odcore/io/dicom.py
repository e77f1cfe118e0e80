"""DICOM photographs. Of the header, only the pixel layout and the laterality are ever used."""

import io
import logging
from dataclasses import replace

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, pixel_array

from odcore.errors import PhotographError
from odcore.io.photograph import Photograph, check_size, from_array, several_frames

logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)  # Its complaints quote header values.

# Ophthalmic photography, external camera, general microscopy and "other", which converters write.
_PHOTOGRAPHIC = {"OP", "XC", "GM", "OT", "SC", ""}
_EYES = {"L": "left", "R": "right"}


def decode_dicom(data: bytes, shortest_side: int | None) -> Photograph:
    dataset = pydicom.dcmread(io.BytesIO(data))
    if str(dataset.get("Modality") or "").upper() not in _PHOTOGRAPHIC:
        raise PhotographError("a DICOM file that is not a photograph")
    if "PixelData" not in dataset:
        raise PhotographError("a DICOM file without pixels: not a photograph, or truncated")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise several_frames()
    check_size(dataset.Columns, dataset.Rows)
    eye = _EYES.get(str(dataset.get("ImageLaterality") or dataset.get("Laterality")).upper())

    colours, syntax = dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGBaseline8Bit:
        from odcore.io.decode import decode_jpeg

        frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
        photograph = decode_jpeg(frame, shortest_side)  # It notices a cut frame, and decodes at a reduced size.
        # Unconverted RGB is the one case that a JPEG's own markers may not tell.
        if colours.startswith(("YBR", "MONOCHROME2")) or (colours == "RGB" and b"JFIF" in frame[:20]):
            return replace(photograph, eye=eye)
    if syntax.is_compressed and not _can_decode(syntax):
        raise PhotographError(f"DICOM compressed in a way that odscreen does not read: {syntax.name}")
    pixels = pixel_array(dataset)
    if colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    elif pixels.dtype.kind == "i":
        pixels = pixels.astype(np.int32) - pixels.min()
    if colours == "MONOCHROME1":
        pixels = pixels.max() - pixels
    return from_array(pixels, eye)


def _can_decode(syntax: uid.UID) -> bool:
    try:
        return pydicom.pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        return False
