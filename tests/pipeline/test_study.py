"""A study's table: micrometres, the best photograph, retakes, exclusions, and groups that differ."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image, ImageFilter, ImageOps
from skimage import data

from odcore import load_model, locate
from odcore.disc.reasons import DiscReason
from odcore.labels.correction import STALE
from odcore.pipeline import MEASURES, Pipeline, columns_of
from odcore.vessels.reasons import VesselReason
from odscreen.flows.report.differences import find_differences
from odscreen.flows.report.overview import overview
from odscreen.flows.report.page import render
from odscreen.tasks.output.exclusions import count_exclusions
from odscreen.tasks.output.losses import main_measures, measure_columns, why_empty
from odscreen.tasks.output.repeatability import repeatability
from odscreen.tasks.output.selection import Selection
from odscreen.tasks.output.study import exclusions_section, thresholds_section
from odscreen.tasks.output.visits import visits_table
from odscreen.tasks.store.outputs import Output
from odscreen.tasks.store.results import ResultsMetadata
from odscreen.tasks.store.tables import DTYPES
from tests.support.photographs import encoded, write

_PIPELINE = Pipeline(load_model(), measures=MEASURES)
METADATA = ResultsMetadata(
    [(column.name, column.kind.__name__, "") for column in columns_of(_PIPELINE.stages.values())],
    Output.all_of(_PIPELINE),
    [],
    "",
    facts=[(name, "str", "") for name in ("patient", "named_eye", "site", "camera", "date")],
)
EYES = Selection([], None, None, None, ["patient", "eye"], measures=main_measures(METADATA))
SOUND = dict.fromkeys(measure_columns(METADATA), 1.0) | {"status": "ok", "quality": 0.9, "patient": "7", "eye": "left"}


def table(*rows):
    """Results whose rows are sound but for the given cells."""
    schema = {name: DTYPES[kind] for name, kind, _ in METADATA.exported} | {"hash": pl.String}
    return pl.DataFrame([SOUND | {"path": f"{number:03}"} | row for number, row in enumerate(rows)], schema)


def test_reasons_hold_no_figures_and_no_separator():
    assert not [each for each in (*DiscReason, *VesselReason) if set(each.text) & set("0123456789;%")]


@pytest.mark.parametrize("stage", MEASURES, ids=lambda stage: stage.name)
def test_describe_gives_each_reason_and_its_rule(stage):
    page = thresholds_section(METADATA)
    assert [row for each in stage.reasons if (row := f"| {each.text} | {each.rule} |") not in page] == []


@pytest.mark.parametrize(
    ("column", "cells", "reason"),
    [
        ("tortuosity", {"vessels_note": f"{VesselReason.FEW_VEINS}; {VesselReason.FAINT}"}, VesselReason.FAINT),
        ("av_ratio", {"vessels_note": f"{VesselReason.FEW_VEINS}; {VesselReason.FAINT}"}, VesselReason.FEW_VEINS),
        (
            "vein_calibre_um",
            {"microns_per_pixel": None, "disc_note": f"{DiscReason.BLURRED}; {DiscReason.STRETCHED}"},
            DiscReason.STRETCHED,
        ),
        ("vein_calibre_um", {"vein_calibre": None, "vessels_note": VesselReason.WIDE.text}, VesselReason.WIDE),
        ("cup_ratio", {"disc_note": "failed: OSError: Müller_7.jpg"}, "the measure failed"),
        (
            "cup_ratio",
            {"disc_note": f"{DiscReason.NO_EYE}; cup_ratio was rejected by a person"},
            "overruled by a person",
        ),
        ("cup_ratio", {"disc_note": f"{STALE}; rim_above was rejected by a person"}, STALE),
        ("cup_ratio", {"status": "error"}, "the file cannot be read"),
    ],
)
def test_each_empty_value_has_its_own_reason(column, cells, reason):
    rows = table(cells | {column: None}, {})
    assert rows.select(why_empty(column, METADATA)).to_series().to_list() == [str(reason), None]


def test_the_best_photograph_has_the_measures():
    rows = table({"quality": 0.99, "vein_calibre": None}, {"quality": 0.6}, {"quality": 0.7}, {"status": "review"})
    assert EYES.apply(rows)["path", "photographs"].rows() == [("002", 4)]


def test_every_number_of_a_users_stage_is_a_main_measure():
    columns = [("disc_pallor", "float", "")]
    own = Output("pallor", "key", columns, [], "pallor_note", follows_corrections=True, version=1)
    metadata = replace(METADATA, columns=[*METADATA.columns, *columns], outputs=[*METADATA.outputs, own])
    assert set(main_measures(metadata)) == {*main_measures(METADATA), "disc_pallor"}


def test_visits_take_a_given_scale_without_the_disc_measure():
    outputs = [output for output in METADATA.outputs if output.stage != "disc"]
    metadata = replace(METADATA, outputs=outputs, facts=[*METADATA.facts, ("given_microns_per_pixel", "float", "")])
    rows = table({"date": "2025-03-02", "vein_calibre_error": 0.5}).drop("microns_per_pixel", "microns_source")
    rows = rows.with_columns(
        given_microns_per_pixel=10.0, same_eye=pl.lit("a"), near_copy_of=pl.lit(None, pl.String), patient_conflict=False
    )
    assert visits_table(rows, metadata, print).filter(measure="vein_calibre_um")["error"].to_list() == [5]


def test_retakes_are_the_eyes_without_a_usable_photograph_since():
    poor, day = {"quality": 0.2, "date": "2026-03-02"}, {"date": "2026-03-02"}
    rows = {
        "made good that day": poor,
        "good": day,
        "needed": poor | {"eye": "right"},
        "needed, again": poor | {"eye": None, "named_eye": "right", "status": "no_disc"},
        "good last year": {"eye": "right", "date": "2025-03-02"},
        "made good since": poor | {"eye": "right", "date": "2024-03-02"},
        "either eye": poor | {"eye": None},
        "another site's": poor | {"site": "south"},
        "made good in another spelling": poor | {"patient": "Zo\u00eb"},
        "that spelling": day | {"patient": "ZOE\u0308"},
        "nobody's": poor | {"patient": None},
        "a stray file": {"patient": None, "status": "error"},
    }
    chosen = replace(EYES, best=[], retakes=True).apply(table(*(row | {"path": path} for path, row in rows.items())))
    assert chosen["path"].to_list() == ["needed", "either eye", "another site's", "nobody's"]


def test_a_misfiled_photograph_does_not_spare_an_eye_its_retake():
    rows = table({"path": "poor", "quality": 0.2}, {"path": "misfiled"}).with_columns(
        patient_conflict=pl.col("path") == "misfiled"
    )
    assert replace(EYES, best=[], retakes=True).apply(rows)["path"].to_list() == ["poor"]


ROWS = st.fixed_dictionaries(
    {
        name: st.sampled_from(values)
        for name, values in {
            "status": ["ok", "ok", "review", "error"],
            "patient": ["a", "A", "b", None],
            "eye": ["left", "right", None],
            "eye_conflict": [None, False, True],
            "site": ["north", "North", "south", None],
            "camera": ["x", "y"],
            "quality": [0.2, 0.9, None],
            "cup_ratio": [0.5, None],
            "vein_calibre_um": [200.0, None],
            "microns_per_pixel": [None],
            "disc_note": [None, "failed: 1", DiscReason.FLAT.text, f"{DiscReason.NO_EYE}; {DiscReason.STRETCHED}"],
        }.items()
    }
)


@settings(max_examples=20)
@given(st.lists(ROWS, max_size=25), st.sampled_from([EYES.best, []]), st.sampled_from([None, 0.5]), st.booleans())
def test_the_exclusions_add_up_to_the_exported_table(rows, best, min_quality, only_ok):
    rows, selection = table(*rows), replace(EYES, best=best, min_quality=min_quality, statuses=["ok"] * only_ok)
    counts, chosen = count_exclusions(rows, selection, METADATA), selection.apply(rows)
    unit = "eyes" if best else "rows"

    def total(some, *steps, **equal):
        return some.filter(pl.col("step").is_in(steps), **equal)["count"].sum()

    for _, some in counts.group_by("by", "group"):
        assert total(some, "files") == total(some, "excluded", unit)
        by_measure = some.drop_nulls("measure").group_by("measure").agg(pl.col("count").sum())
        assert dict(by_measure.rows()) == dict.fromkeys(measure_columns(METADATA), total(some, unit))
    for by in ("all", "site", "camera"):
        assert (total(counts, "files", by=by), total(counts, unit, by=by)) == (len(rows), len(chosen))
        for name in ("cup_ratio", "vein_calibre_um"):
            assert total(counts, "measured", by=by, measure=name) == chosen[name].count()
    assert counts.filter(by="site")["group"].n_unique() == rows["site"].str.to_lowercase().n_unique()


@pytest.mark.parametrize("site", ["![north](http://localhost/a.png)", "*north* | <b>", "_north_", "``a`[b](c)`"])
def test_a_sites_name_stays_text_in_the_description(site):
    section = exclusions_section(table({"site": site}, {"site": "south", "patient": "8"}), EYES, METADATA)
    cells = [token.children for token in MarkdownIt().enable("table").parse(section) if token.type == "inline"]
    shown = {"".join(part.content for part in cell): {part.type for part in cell} for cell in cells}
    assert shown[site.replace("`a`", "a")] <= {"text", "code_inline"}


def test_repeatability_recovers_the_spread_within_an_eye():
    random = np.random.default_rng(0)
    ratios = random.normal(0.5, 0.1, 300).repeat(2) + random.normal(0, 0.05, 600)
    rows = [{"patient": str(number // 2), "cup_ratio": ratio} for number, ratio in enumerate(ratios)]
    others = [row | {"cup_ratio": 9.0} | cells for row in rows[::2] for cells in ({"copy_of": "a"}, {"date": "2026"})]
    assert repeatability(table(*rows, *others), ["cup_ratio", "av_ratio"]) == [
        ("cup_ratio", 300, pytest.approx(0.05, rel=0.1), pytest.approx(0.8, abs=0.05))
    ]


def test_a_site_that_differs_is_found_and_chance_is_not():
    rows = table(*({"vein_calibre_um": width} for width in np.random.default_rng(0).normal(230, 20, 900)))
    sites = pl.Series(["north", "south", "west"] * 300)
    assert [found["rows"] for found in find_differences(rows, sites, METADATA).values()] == [[], []]

    is_lost = (sites == "west") & pl.Series(np.arange(900) % 2 == 0)
    rows = rows.with_columns(
        pl.col("vein_calibre_um") + (sites == "south").cast(pl.Int8) * 18,
        cup_ratio=pl.when(~is_lost).then("cup_ratio"),
        disc_note=pl.when(is_lost).then(pl.lit(DiscReason.FLAT.text)),
    )
    found = find_differences(rows, sites, METADATA)
    wider, (loss,) = found["values"]["rows"][0], found["losses"]["rows"]
    assert (wider["group"], wider["measure"], wider["here"]) == ("south", "vein_calibre_um", pytest.approx(248, abs=3))
    rows = rows.with_columns(
        site=sites, quality=pl.when(is_lost).then(0.1).otherwise(0.9), correction=pl.lit(None, pl.String)
    )
    page = render("overview.html", overview=overview(rows, METADATA, {}), served=False, prefix="")
    assert all(part in page for part in ("Differences by site", "loss of usable", f"Most often, {DiscReason.FLAT}"))
    assert [loss[name] for name in ("group", "here", "rest", "reason")] == ["west", 0.5, 0, DiscReason.FLAT.text]


def test_micrometres_follow_the_scale_into_the_table_and_its_description(screen, store, command, tmp_path):
    photos, out, sheet = tmp_path / "study", tmp_path / "out", tmp_path / "scales.csv"
    picture = Image.fromarray(data.retina())
    write(photos / "north/1_L.png", encoded(picture))
    write(photos / "south/2_L.png", encoded(picture.resize((1411, 1200))))
    write(photos / "south/3_R.png", encoded(ImageOps.mirror(picture).filter(ImageFilter.GaussianBlur(12))))
    screen(source=photos, measure=["all"], names=["{site}/{patient}_{eye}"])
    sound, stretched, _ = store.results().to_dicts()
    assert sound["vein_calibre_um"] == pytest.approx(sound["vein_calibre"] * sound["microns_per_pixel"], abs=0.01)
    assert sound["vein_calibre_um"] == locate(photos / "north/1_L.png", measure="all").vein_calibre_um
    assert (stretched["vein_calibre"] > 0, stretched["vein_calibre_um"]) == (True, None)

    assert command("export", "--store", store.url, "--exclusions", out / "flow.csv")[0] == 0
    counts = pl.read_csv(out / "flow.csv").filter(group="south", measure="vein_calibre_um")
    assert {(DiscReason.STRETCHED.text, 1), (None, 0)} < set(counts["reason", "count"].rows())
    assert pl.read_csv(command("export", "--store", store.url, "--retakes")[1].encode())["patient"].to_list() == [3]
    said = command("describe", "--store", store.url)[1]
    for part in ("| Eyes | 3 |", "| With `vein_calibre_um` | 1 |", DiscReason.STRETCHED.rule, "4760 µm", "27(3):143"):
        assert part in said

    write(sheet, b"patient,microns_per_pixel\n2,10\n")
    for measure in (["all"], ["none", "vessels"]):
        screen(source=photos, measure=measure, sheet=sheet)
        assert store.results()["vein_calibre_um"][1] == pytest.approx(10 * stretched["vein_calibre"])
    assert "no scale was given" in command("describe", "--store", store.url)[1]
