"""Each format's way from bytes to a canonical field, beside its own library's bare decode. 12 megapixels."""

import io

import cv2
import numpy as np
import pydicom
from PIL import Image

from odcore.field import read_field
from odcore.process import prepare_worker
from tests.benchmarks.measure import photographs, seconds_each
from tests.support.forms import SAME_PLACE

FORMS = "jpeg,jpeg progressive,png,png 16 bits,tiff,tiff lzw,tiff 12 bits in 16,bmp,webp,ppm,gif,jpeg 2000"
FORMS += ",dicom rgb,dicom jpeg,dicom jpeg 2000"


def _bare(name, content):
    if name.startswith("dicom"):
        return pydicom.dcmread(io.BytesIO(content)).pixel_array
    if "16" in name:  # Pillow would drop the low bits.
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return Image.open(io.BytesIO(content)).load()


def main(folder):
    prepare_worker()
    picture = Image.open(photographs()[5])
    for name in FORMS.split(","):
        content = SAME_PLACE[name](picture)
        ours, bare = (seconds_each(work, [content]) for work in (read_field, lambda c, name=name: _bare(name, c)))
        print(f"  {name:22}{1000 * ours:7.0f} ms, bare {1000 * bare:6.0f} ms, ratio {ours / bare:5.2f}", flush=True)
