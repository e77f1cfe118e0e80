import math
import struct
import sys
import zlib
from pathlib import Path
from random import Random

import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from odcore import PhotographError, locate
from odcore.io.decode import decode
from odcore.result import STATUSES
from tests.support.forms import FORMS, SAME_PLACE, dicom
from tests.support.photographs import FUNDUS, encoded, jpeg, needs_fundus, retina, write
from tests.support.processes import ODSCREEN, needs, succeed

PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def differences(picture, forms, folder):
    """The forms in which a photograph gets another status, or a place over a quarter of a radius away."""
    expected, found = locate(picture), {}
    for form in forms:
        content, back = FORMS[form](picture)
        result = locate(write(folder / "no-extension", content))
        if result.status != expected.status:
            found[form] = result.status, result.reason
        elif (
            math.dist(back(result.disc_x, result.disc_y), (expected.disc_x, expected.disc_y)) > expected.disc_radius / 4
        ):
            found[form] = "moved"
    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(form, tmp_path):
    assert not differences(retina(), [form], tmp_path)


@needs_fundus
@pytest.mark.parametrize("number", range(7))
@pytest.mark.parametrize("name", ["idrid", "diaretdb1", "drions"])
def test_every_form_gives_the_same_answer_on_real_photographs(name, number, tmp_path):
    picture = Image.open(sorted((FUNDUS / "eval" / name / "images").iterdir())[9 * number])
    picture.thumbnail((800, 800))
    assert not differences(picture.convert("RGB"), FORMS, tmp_path)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: a / 255,
        lambda a: a.astype(np.float32),
        lambda a: a[..., 1],
        lambda a: a[..., 1:2],
        lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
        np.asfortranarray,
    ],
)
def test_arrays_of_every_kind(convert):
    expected, result = locate(retina()), locate(convert(np.asarray(retina())))
    assert (result.disc_x, result.disc_y) == pytest.approx((expected.disc_x, expected.disc_y), abs=8)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.zeros((3, 200, 200)), "channels last"),
        (np.zeros((200, 200), bool), "bool"),
        (np.full((200, 200), np.nan), "NaN"),
        (np.zeros((10, 10)), "too small"),
        ([[1, 2]], "got list"),
    ],
)
def test_anything_else_is_named(value, cause):
    with pytest.raises((PhotographError, TypeError), match=cause):
        locate(value)


def two_frames(format):
    return encoded(retina(), format, save_all=True, append_images=[retina().rotate(5)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"<html>not found</html>", "not an image"),
        (lambda: jpeg(0)[:-3000], "truncated"),
        (lambda: jpeg(0)[:-3000] + b"\xff\xd9", "truncated"),
        (lambda: jpeg(0)[:-3000] + bytes(3000), "truncated"),
        (lambda: SAME_PLACE["png"](retina())[:-3000], "truncated"),
        (lambda: SAME_PLACE["dicom rgb"](retina())[:-3000], "truncated"),
        (lambda: two_frames("TIFF"), "several frames"),
        (lambda: two_frames("GIF"), "several frames"),
        (lambda: dicom(np.zeros((5, 99, 99), np.uint8), "MONOCHROME2"), "several frames"),
        (lambda: dicom(np.asarray(retina()), "RGB", Modality="OPT"), "not a photograph"),
    ],
)
def test_a_refusal_names_its_cause(content, cause, tmp_path):
    result = locate(write(tmp_path / "a.jpg", content()))
    assert result.status == "error"
    assert cause in result.reason


@needs("prlimit")
def test_files_past_the_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    for side in (13_000, 60_000):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 16, 2, 0, 0, 0))
        write(tmp_path / f"{side}.png", b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))))
    write(tmp_path / "wide.dcm", dicom(np.asarray(retina()), "RGB", Rows=60_000, Columns=60_000))
    with (tmp_path / "long.tif").open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    rows = succeed("prlimit", f"--data={8 * 10**8}", "--cpu=20", ODSCREEN, "locate", tmp_path)
    assert rows.count("too large") == 4


def test_the_files_own_laterality_gives_the_eye(tmp_path):
    assert locate(write(tmp_path / "a", dicom(np.asarray(retina()), "RGB", ImageLaterality="R"))).eye == "right"


@pytest.mark.filterwarnings("ignore")
def test_pydicoms_own_files_are_read_as_it_reads_them_or_refused():
    compared = 0
    for file in sorted(PYDICOM_FILES.glob("*.dcm")):
        try:
            pixels = decode(file.read_bytes()).pixels
        except PhotographError:
            continue
        expected = pydicom.dcmread(file).pixel_array
        if expected.ndim == 3 and expected.dtype == np.uint8:
            assert np.abs(pixels.astype(int) - expected).mean() < 3, file.name
            compared += 1
    assert compared >= 10


@pytest.fixture(scope="module")
def saved():
    return {name: save(retina().resize((160, 160))) for name, save in SAME_PLACE.items()}


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(form=st.sampled_from(list(SAME_PLACE)), seed=st.integers(0, 10**6), cut=st.booleans())
def test_a_cut_or_corrupted_file_ends_in_one_row(form, seed, cut, saved, tmp_path):
    random = Random(seed)
    content = bytearray(saved[form])
    if cut:
        del content[random.randrange(len(content) * 9 // 10) :]
    for _ in range(0 if cut else random.randint(1, 12)):
        content[random.randrange(min(random.choice([200, sys.maxsize]), len(content)))] = random.randrange(256)
    assert locate(write(tmp_path / "a.jpg", content)).status in (["error"] if cut else STATUSES)
