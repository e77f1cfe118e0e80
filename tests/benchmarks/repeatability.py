"""Whether two photographs of one eye agree, and whether a photograph agrees with its altered copies.

ODSCREEN_MODEL names another model than the shipped one.
"""

import csv
import os
from collections import defaultdict
from functools import cache
from itertools import combinations

import numpy as np
from PIL import Image

from odcore import load_model, locate
from odcore.localize.fovea import INVERTED_SLOPE, fovea_slope
from odcore.quality.detail import USABLE
from odcore.training.recipe import shipped_recipe
from odcore.workers.process import prepare_worker
from tests.benchmarks.measure import MISSED, photographs, show
from tests.support import alterations
from tests.support.photographs import FUNDUS

MODEL = load_model(os.environ.get("ODSCREEN_MODEL"))
VALUES = "cup_ratio", "artery_calibre", "vein_calibre", "av_ratio"
LEAST_CORRELATIONS = {
    "train/grape": {"artery_calibre": "at least 0.92", "vein_calibre": "at least 0.92", "av_ratio": "at least 0.85"},
    "eval/deepdrid": dict.fromkeys(VALUES[1:], "at least 0.85"),
    "eval/ridb": {},
}


@cache
def _rows(name):
    """Each photograph's facts and row. Of GRAPE, only the patients who trained and calibrated nothing."""
    held_out = shipped_recipe().sets["grape"].test
    with open(FUNDUS / name / "facts.csv") as file:
        kept = [facts for facts in csv.DictReader(file) if name != "train/grape" or facts["patient"] in held_out]
    return [
        (facts, vars(locate(FUNDUS / name / "images" / facts["image"], model=MODEL, measure="all"))) for facts in kept
    ]


def _by_eye(name, column):
    """The rows that have this value, for each eye with two or more."""
    eyes = defaultdict(list)
    for facts, row in _rows(name):
        if row[column] is not None and row["status"] == "ok":
            eyes[facts["patient"], facts.get("eye")].append(row)
    return [rows for rows in eyes.values() if len(rows) > 1]


def intraclass_correlation(groups):
    """One-way, for groups of unequal sizes."""
    sizes, means = np.array([(len(group), np.mean(group)) for group in groups]).T
    within = sum(np.var(group) * len(group) for group in groups) / (sizes - 1).sum()
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2 / (len(groups) - 1)
    size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(groups) - 1)
    return (between - within) / (between + (size - 1) * within)


def _agree(one, other, column):
    errors = [row.get(f"{column}_error") or np.nan for row in (one, other)]
    return abs(one[column] - other[column]) <= np.hypot(*errors)


def pairs():
    for name, least in LEAST_CORRELATIONS.items():
        print(f"  {name}, {len(_rows(name))} photographs")
        for column in VALUES:
            eyes = _by_eye(name, column)
            agree = [_agree(*pair, column) for rows in eyes for pair in combinations(rows, 2)]
            show(f"  {column}: given", np.mean([row[column] is not None for _, row in _rows(name)]))
            correlation = intraclass_correlation([[row[column] for row in rows] for rows in eyes])
            show("    intraclass correlation", correlation, target=least.get(column))
            show(f"    of {len(agree)} pairs, within their joint error", np.mean(agree), target="0.92 to 0.98")
    radii = [[row["disc_radius"] for row in rows] for rows in _by_eye("eval/deepdrid", "disc_radius")]
    apart = np.mean([max(pair) > 1.15 * min(pair) for pair in radii])
    show("deepdrid's pairs whose radii differ by 15%", apart, target="at most 0.005")
    slopes = np.array([fovea_slope(row) for _, row in _rows("eval/deepdrid") if row["status"] == "ok"])
    show("deepdrid's ok rows that pass for upside down", np.mean(slopes <= INVERTED_SLOPE), target="at most 0.01")


@cache
def _sound(each=8):
    """Photographs of four cameras that have all four values, with their rows."""
    found = []
    for name in ("ridb", "idrid", "diaretdb1", "origa"):
        files = photographs(f"eval/{name}")
        for file in files[:: len(files) // each][:each]:
            picture = Image.open(file)
            picture.draft("RGB", (1000, 700))
            found.append((picture, locate(picture := picture.convert("RGB"), model=MODEL, measure="all")))
    return [(picture, row) for picture, row in found if all(vars(row)[column] for column in VALUES)]


def copies(kinds=alterations.OF_SOUND | alterations.UNTUNED_OF_SOUND):
    print(f"  Of {len(_sound())} copies: given {', '.join(VALUES)}; each over 10% off; any (at most 0.05); other eye")
    for kind, alter in kinds.items():
        rows = [(vars(row), vars(locate(alter(picture, row), model=MODEL, measure="all"))) for picture, row in _sound()]
        changes = np.array([[(copy[name] or np.nan) / row[name] - 1 for name in VALUES] for row, copy in rows])
        given, off = np.isfinite(changes).mean(0), np.abs(changes) > 0.1
        other_eye = np.mean([copy["eye"] not in (None, row["eye"]) for row, copy in rows])
        print(f"    {kind:22}{given.round(2)!s:23}{off.mean(0).round(2)!s:23}{off.any(1).mean():5.2f}{other_eye:6.2f}")
        if off.any(1).mean() > 0.05:
            MISSED.append(f"copies: {kind}")


def ruined(kinds=alterations.OF_RUINED | alterations.UNTUNED_OF_RUINED):
    """ODIR's obscured photographs of a quality under 0.2."""
    with open(FUNDUS / "eval/odir/facts.csv") as file:
        names = [facts["image"] for facts in csv.DictReader(file) if facts["view"] == "obscured"]
    pictures = [Image.open(FUNDUS / "eval/odir/images" / name).convert("RGB") for name in names]
    pictures = [picture for picture in pictures if (locate(picture, model=MODEL).quality or 0) < 0.2]
    for kind, alter in kinds.items():
        usable = [(locate(alter(picture, None), model=MODEL).quality or 0) >= USABLE for picture in pictures]
        show(f"{len(pictures)} ruined photographs made gradable: {kind}", np.mean(usable), target="at most 0.05")


def cups():
    with open(FUNDUS / "eval/origa/labels.csv") as file:
        graded = {row["image"]: float(row["cup_ratio"]) for row in csv.DictReader(file)}
    found = [
        (locate(file, model=MODEL, measure="disc").cup_ratio, graded[file.name]) for file in photographs("eval/origa")
    ]
    given = np.array([pair for pair in found if pair[0] is not None])
    show("origa: given a cup ratio", len(given) / len(found), target="at least 0.95")
    show("  correlation with the graders'", np.corrcoef(given.T)[0, 1], target="at least 0.76")


def main(folder):
    prepare_worker()
    for part in (pairs, copies, ruined, cups):
        part()
