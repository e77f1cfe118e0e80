"""Stores and models that released versions wrote. Never regenerate them: add a folder for each new format."""

import shutil

import polars as pl
import pytest

from odcore import load_model, locate
from odscreen.tasks.store import Store
from tests.support.photographs import DISC, retina
from tests.support.processes import ROOT
from tests.support.rows import stored_rows

pytestmark = pytest.mark.parametrize("release", sorted(ROOT.glob("tests/fixtures/*")), ids=lambda folder: folder.name)


def test_the_store_opens_whole_and_can_be_carried_on_with(release, screen, tmp_path):
    store = Store(shutil.copytree(release / "store", tmp_path / "old"))
    assert stored_rows(store) == pl.read_csv(release / "results.csv").to_dicts()
    assert all(store.array(name)[1].compute().any() for name in ("fields", "vessels", "features"))
    [corrected] = store.corrections.current().to_dicts()
    assert screen(store=store.url, source_moved=True).model == next(release.glob("store/models/*")).name
    assert store.corrections.current().to_dicts() == [corrected]


def test_the_model_opens_and_finds_the_disc(release):
    result = locate(retina(), model=load_model(next(release.glob("store/models/*"))))
    assert (result.disc_x, result.disc_y) == pytest.approx(DISC, abs=20)
