"""The `vessels` measure on real photographs and drawn vessels.

ODSCREEN_MODEL names another model than the shipped one, and ODSCREEN_PVBM a Python that has PVBM installed.
"""

import csv
import json
import os
import subprocess
import time
from collections import defaultdict
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.interpolate import CubicSpline
from scipy.ndimage import distance_transform_edt
from scipy.stats import spearmanr
from skimage.morphology import skeletonize
from skimage.transform import rescale

from odcore import Mask, load_model, locate
from odcore.geometry.encoding import as_stored
from odcore.geometry.field import field_mask, read_field
from odcore.io.decode import decode
from odcore.labels.metrics import dice
from odcore.pipeline import Pipeline
from odcore.vessels.centrelines import Centrelines
from odcore.vessels.masks import vessel_mask
from odcore.vessels.stage import VESSELS
from odcore.vessels.view import Disc
from odcore.workers.process import prepare_worker
from odscreen.tasks.store.outputs import Output
from tests.benchmarks.measure import decode_once, photographs, show
from tests.support import drawn_vessels
from tests.support.photographs import FUNDUS

MODEL = load_model(os.environ.get("ODSCREEN_MODEL"))
COLUMNS = [column.name for column in VESSELS.columns if not column.name.endswith("_error")]


def _mask(file, kind):
    return np.asarray(Image.open(file.parent.parent / kind / f"{file.stem}.png").convert("L")) > 0


@cache
def _measured(file):
    return locate(file, model=MODEL, measure="vessels")


def _found(file, kind):
    row = _measured(file)
    return row.masks[kind].restore(row.width, row.height)


def _values(row, scale=1):
    return np.array([vars(row)[name] for name in COLUMNS], float) / [scale if "calibre" in c else 1 for c in COLUMNS]


def _disc(file):
    row = _measured(file)
    return Disc(row.disc_x, row.disc_y, row.disc_radius)


def _experts_values(file):
    field = read_field(file.read_bytes())
    frame = field.frame
    inside = Mask(field_mask(field.pixels), frame.left, frame.top, frame.scale).restore(frame.width, frame.height)
    return drawn_vessels.maps_of(
        _mask(file, "arteries"), _mask(file, "veins"), _disc(file), inside * np.uint8(255)
    ).measure()[0]


def _agreement(name, ours, theirs, target=None):
    ours, theirs = np.array([ours, theirs], float)
    both = (ours > 0) & (theirs > 0)
    show(f"  {name}, {both.sum()} measured: correlation", np.corrcoef(ours[both], theirs[both])[0, 1], target=target)
    show("    median offset", np.median(ours[both] / theirs[both]) - 1)
    show("    within 25%", np.mean(np.abs(ours[both] / theirs[both] - 1) <= 0.25))


def masks():
    for name, kinds in (("eval/drive", ["vessels"]), ("eval/hrf-av", VESSELS.masks)):
        for kind in kinds:
            pairs = [(_found(file, kind), _mask(file, kind)) for file in photographs(name)]
            target = {"eval/drive": "at least 0.8"}.get(name, None if kind == "vessels" else "at least 0.62")
            show(f"{name}, {kind}: Dice", np.mean([dice(*pair) for pair in pairs]), target=target)
            show("  area over the experts'", np.mean([found.sum() / drawn.sum() for found, drawn in pairs]))
    fields = {file: as_stored(read_field(file.read_bytes()))[0] for file in photographs("eval/drive")}
    scores = [dice(vessel_mask(field, MODEL) > 0, _mask(file, "vessels")) for file, field in fields.items()]
    show("eval/drive, from the stored field: Dice", np.mean(scores), target="at least 0.78")


def kinds():
    said = []
    for file in photographs("eval/hrf-av"):
        arteries, veins = _mask(file, "arteries"), _mask(file, "veins")
        y, x = np.nonzero((skeletonize(arteries) | skeletonize(veins)) & (arteries ^ veins))
        zone = np.abs(_disc(file).radii_to(np.column_stack([x, y])) - 2.5) <= 0.5
        found = [_found(file, kind)[y, x].astype(int) for kind in VESSELS.masks]
        touches = distance_transform_edt(~veins)[y, x] < 0.08 * _disc(file).radius
        columns = found[0], found[1] - found[2], np.where(arteries[y, x], 1, -1), touches & arteries[y, x]
        said.append(np.column_stack(columns)[zone])
    marked, kind, truth, beside_vein = np.concatenate(said).T
    show("hrf-av, experts' centrelines at 2 to 3 radii: given a kind", np.mean(kind != 0), target="at least 0.85")
    show("  of those in the vessel mask", np.mean(kind[marked > 0] != 0))
    show("  right, of those given one", np.mean((kind == truth)[kind != 0]), target="at least 0.95")
    show("    of arteries within 0.08 radii of a vein", np.mean((kind == truth)[(kind != 0) & (beside_vein > 0)]))


def against_experts():
    files = photographs("eval/hrf-av")
    theirs = [_experts_values(file) for file in files]
    print("  hrf-av, beside the same measures of the experts' masks")
    for name in COLUMNS:
        ours = [vars(_measured(file))[name] for file in files]
        _agreement(name, ours, [values.get(name) for values in theirs], "at least 0.7" if "calibre" in name else None)
    for group in ("dr", "g", "h"):  # The experts drew the healthy eyes' vessels bolder than the others'.
        pairs = [(_measured(f), values) for f, values in zip(files, theirs, strict=True) if f.stem.endswith(group)]
        for name in COLUMNS[:2]:
            _agreement(f"{group}: {name}", *zip(*((vars(row)[name], v.get(name)) for row, v in pairs), strict=True))


def repeats():
    files = photographs("eval/ridb")
    table, eyes = np.array([_values(_measured(f)) for f in files]), np.array([f.stem.split("_")[1] for f in files])
    show("ridb: every column measured", np.isfinite(table).all(1).mean(), target="at least 0.9")
    for name, values in zip(COLUMNS, table.T, strict=True):
        groups = [group for eye in set(eyes) if len(group := values[(eyes == eye) & np.isfinite(values)])]
        sizes, means = np.array([(len(group), group.mean()) for group in groups]).T
        within = sum(group.var() * len(group) for group in groups) / (sizes - 1).sum()
        between = sizes @ (means - np.nanmean(values)) ** 2 / (len(groups) - 1)
        correlation, spread = (between - within) / (between + (sizes.mean() - 1) * within), within**0.5
        show(f"  {name}: intraclass correlation (deviation {spread:.2g})", correlation, target="at least 0.85")


def drawn():
    rng, errors = np.random.default_rng(0), defaultdict(list)
    for _ in range(24):
        path = drawn_vessels.course(rng.choice([0, 0.04, 0.08, 0.12]), rng.uniform(1.2, 3))
        arteries, veins = rng.uniform(3, 9, 6), rng.uniform(4, 12, 6)
        values = drawn_vessels.maps_of(*drawn_vessels.drawn(arteries, veins, rng.uniform(0, 7), path)).measure()[0]
        errors["calibre"].append(values["artery_calibre"] / drawn_vessels.true_calibre(arteries, 0.88) - 1)
        errors["calibre"].append(values["vein_calibre"] / drawn_vessels.true_calibre(veins, 0.95) - 1)
        errors["tortuosity"].append(values["tortuosity"] / drawn_vessels.true_tortuosity(path) - 1)
    show("drawn vessels: largest error of a calibre", np.abs(errors["calibre"]).max(), target="at most 0.02")
    show("  of a tortuosity", np.abs(errors["tortuosity"]).max(), target="at most 0.01")


def ranking():
    """The set shows no disc. Its vessels, about 900 px long, are taken to span six radii, and other spans are shown."""
    with open(FUNDUS / "eval/ret-tort/centrelines.csv") as file:
        rows = list(csv.DictReader(file))

    def measure(row, radius):
        points = np.array([row["centreline_x"].split(), row["centreline_y"].split()], float).T
        along, first = np.unique(np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum()), return_index=True)
        points = CubicSpline(along, points[first])(np.arange(along[-1]))
        ones = np.ones(len(points), int)
        lines = Centrelines.from_points(points, ones, ones, ones, Disc(0, 0, radius))
        return lines.tortuosity(lines.kinds == 1)[0]

    for radius in (150, 110, 200):
        for kind, target in (("artery", "at least 0.9"), ("vein", "at least 0.8")):
            pairs = [(measure(row, radius), int(row["rank"])) for row in rows if row["kind"] == kind]
            show(f"ret-tort, a radius of {radius} px, {kind}: Spearman", spearmanr(pairs).statistic, target=target)


def _copies(picture, row):
    """By name, each with the scale of its lengths and the change that is allowed."""
    radius = row.disc_radius
    left, right = (0, row.disc_x + 1.7 * radius) if row.eye == "right" else (row.disc_x - 1.7 * radius, picture.width)
    yield "nasal side cut off", picture.crop((left, 0, right, picture.height)), 1, 0.1
    yield "mirrored", ImageOps.mirror(picture), 1, 0.03
    yield "turned 15 degrees", picture.rotate(15, Image.BICUBIC, expand=True), 1, 0.03
    yield "resized to 0.8", ImageOps.scale(picture, 0.8, Image.LANCZOS), 0.8, 0.03
    for blur in (0.02, 0.04, 0.08):
        yield f"blurred by {blur} radii", picture.filter(ImageFilter.GaussianBlur(blur * radius)), 1, 0.1
    for veil in (0.4, 0.7):
        yield f"{veil:.0%} haze", drawn_vessels.hazed(picture, veil), 1, 0.1


def copies(each=12):
    """A spoilt copy may be empty. A plain one that is empty is counted apart."""
    changes = defaultdict(list)
    sets = [photographs(f"eval/{name}") for name in ("ridb", "idrid", "diaretdb1")]
    for file in (file for files in sets for file in files[:: len(files) // each][:each]):
        picture = Image.open(file).convert("RGB")
        picture = picture.reduce(3) if picture.width > 3000 else picture
        row = locate(picture, model=MODEL, measure="vessels")
        if np.isfinite(_values(row)).all():
            for name, copy, scale, limit in _copies(picture, row):
                values = _values(locate(copy, model=MODEL, measure="vessels"), scale)
                changes[name, limit].append(np.abs(values / _values(row) - 1))
    print(f"  At least 0.95 for each of: {', '.join(COLUMNS)}")
    for (name, limit), moved in changes.items():
        given = np.isfinite(moved)
        shares = 1 - (np.array(moved) > limit).sum(0) / (len(moved) if limit == 0.1 else given.sum(0))
        print(f"  {len(moved)} {name:24}{1 - given.mean():4.0%} empty; within {limit:3.0%}: {np.round(shares, 2)}")


def answered():
    for name in ("eval/idrid", "eval/drive", "eval/hrf-av", "eval/hard"):
        given = np.isfinite([_values(_measured(file)) for file in photographs(name)])
        show(f"{name}: given both calibres", given[:, :2].all(1).mean())
        show("  given a density", given[:, COLUMNS.index("vessel_density")].mean())


def cost():
    pipeline, seconds, sizes = Pipeline(MODEL, measures=[VESSELS]), defaultdict(float), []
    output = Output.all_of(pipeline)[-1]
    _measured(photographs()[0])  # Opens the networks.

    def timed(name, work, *arguments):
        start = time.process_time()
        result = work(*arguments)
        seconds[name] += time.process_time() - start
        return result

    for file in photographs():
        data = file.read_bytes()
        case = pipeline.case(read_field(data), partial(decode, data))
        timed("original", getattr, case, "original")
        values = [timed(stage.name, pipeline.run, stage, case) for stage in pipeline.stages.values()][-1]
        stored = timed("storing", output.encoded, values)
        timed("decode", decode_once, file)
        sizes.append(sum(len(stored[kind][0]) for kind in VESSELS.masks))
    show("one decode", 1000 * seconds["decode"] / len(sizes), "ms")
    show("the stage", seconds["vessels"] / seconds["decode"], "decodes", "at most 6")
    show("  reading the original, once for all measures", seconds["original"] / seconds["decode"], "decodes")
    show("  encoding its masks", seconds["storing"] / seconds["decode"], "decodes")
    show("its masks: mean", np.mean(sizes) / 1000, "kB")
    show("  largest", max(sizes) / 1000, "kB", "at most 30")


def beside_pvbm(folder):
    """PVBM is given the disc, and the experts' masks at twice their size. odscreen is timed from the file."""
    files = photographs("eval/hrf-av")[::4]
    for file in files:
        # PVBM drops any vessel of under 50 px in the calibre zone, which is nearly all of them at this set's size.
        artery, vein = (rescale(_mask(file, kind).astype(float), 2) >= 0.5 for kind in ("arteries", "veins"))
        np.savez(folder / file.stem, artery=artery, vein=vein, disc=2 * np.array(astuple(_disc(file))))
    command = os.environ["ODSCREEN_PVBM"], "-P", Path(__file__).with_name("pvbm_peer.py")
    said = subprocess.run([*command, *(folder / f"{f.stem}.npz" for f in files)], stdout=subprocess.PIPE, check=True)
    theirs, start = [json.loads(line) for line in said.stdout.splitlines()], time.process_time()
    ours = [vars(locate(file, model=MODEL, measure="vessels")) for file in files]
    show(f"{len(files)} of hrf-av, each: odscreen", (time.process_time() - start) / len(files), "s")
    show("  PVBM", np.mean([values.pop("seconds") for values in theirs]), "s")
    for name in theirs[0]:
        _agreement(
            name, [row[name] for row in ours], [values[name] / (2 if "calibre" in name else 1) for values in theirs]
        )


def main(folder):
    prepare_worker()
    for part in (masks, kinds, against_experts, repeats, drawn, ranking, copies, answered, cost):
        part()
    if os.environ.get("ODSCREEN_PVBM"):
        beside_pvbm(folder)
