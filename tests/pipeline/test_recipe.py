import math
import shutil
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from odcore import OdscreenError, load_model, locate
from odcore import model as model_module
from odcore.errors import PrivateError
from odcore.labels.label import Label
from odcore.labels.metrics import dice
from odcore.localize.search import find_disc
from odcore.networks.network import Network
from odcore.pipeline import MEASURES, Pipeline
from odcore.training.recipe import hash_folder, read_recipe, shipped_recipe
from odcore.training.run import Round, TrainingRun
from odcore.training.trainers import TRAINERS
from odscreen import flows
from odscreen.flows.options import learning
from tests.support.photographs import FUNDUS, RADIUS, SIDE, jpeg, needs_fundus, variant, write
from tests.support.samples import sample_of

TINY = """
[parts]
finder = { seed = 1, rounds = [{ steps = 10, learning_rate = 0.005 }] }
refiner = { seed = 1, rounds = [{ steps = 10, learning_rate = 0.005 }] }
calibrations = { seed = 1, copies = 6 }
fovea = { seed = 1, copies = 4 }
flaws = { seed = 1, copies = 30 }
text = { seed = 1, rounds = [{ steps = 5, learning_rate = 0.005 }] }
cup = { seed = 1, rounds = [{ steps = 60, learning_rate = 0.005 }] }
cup_error = { seed = 1, copies = 12 }
calibre_error = { seed = 1, copies = 12 }
vessels = { seed = 1, rounds = [{ steps = 25, learning_rate = 0.02 }] }

[sets.clinic]
sha256 = "%s"
patient = '^\\d+'
validation = [0, 1, 2, 3, 4, 5]
test = [9]
"""
VESSEL_SHAPES = {
    "views": (3, 64, 64),
    "retakes": (3, 64, 64),
    "vessels": (64, 64),
    "weights": (64, 64),
    "kinds": (32, 32),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Ten patients with two photographs each, model-labelled by the shipped model."""
    folder, rows = tmp_path_factory.mktemp("data") / "clinic", ["image,disc_x,disc_y,disc_radius,fovea_x,fovea_y"]
    for number in range(20):
        has_masks = number == 0 or number >= 12
        row, name = locate(jpeg(number), measure="all" if has_masks else None), f"{number // 2}_{number % 2}"
        write(folder / f"images/{name}.jpg", jpeg(number))
        rows.append(f"{name},{row.disc_x},{row.disc_y},{row.disc_radius},{row.fovea_x},{row.fovea_y}")
        for kind in ("discs", "cups", "arteries", "veins") if has_masks else ():
            (folder / kind).mkdir(exist_ok=True)
            Image.fromarray(row.masks[kind].restore(SIDE, SIDE)).save(folder / kind / f"{name}.png")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder.parent


@pytest.fixture
def recipe(data, tmp_path):
    return write(tmp_path / "tiny.toml", (TINY % hash_folder(data / "clinic")).encode())


def test_a_tiny_recipe_builds_a_working_model_from_nothing_part_by_part(data, recipe, scheduler, tmp_path, monkeypatch):
    loop = pytest.importorskip("odcore.training.loop")
    shipped, trained, train_network = load_model(), [], loop.train_network
    hollow = replace(
        shipped,
        evidence={},
        calibrations={},
        networks=dict.fromkeys(shipped.networks, Network(b"")),
        fits=dict.fromkeys(shipped.fits),
    )
    expected_vessels = locate(jpeg(18), measure="vessels").masks["vessels"].pixels > 0
    monkeypatch.setattr(model_module, "load_model", lambda: hollow)
    monkeypatch.setattr(loop, "train_network", lambda kind, *a: trained.append(kind.name) or train_network(kind, *a))

    first = flows.train([data], tmp_path / "model", recipe=recipe, part="vessels", scheduler=scheduler)
    assert (trained, "cup" in first["parts"]) == (["finder", "refiner", "text", "vessels"], False)
    record = flows.train([data], tmp_path / "model", recipe=recipe, scheduler=scheduler)
    assert trained[4:] == ["cup"]

    model = load_model(tmp_path / "model")
    assert model.parts.keys() == shipped.parts.keys() == record["parts"].keys()
    assert not {*model.parts.values()} & {*shipped.parts.values()}
    for name, part in model.training["parts"].items():
        [together] = [names for names in TRAINERS.values() if name in names]
        assert part["recipe"]["digest"] == read_recipe(recipe).digest(together)
        assert part["data"]["sets"] == {"clinic": hash_folder(data / "clinic")}
        assert part["data"]["validation"]
        assert part["scores"]
    assert record["parts"]["cup"]["scores"]["disc_dice"] > 0.7
    assert record["parts"]["vessels"]["scores"]["dice"] > 0.2

    keys = [sample_of(jpeg(number)).key for number in range(20)]
    assert (record["calibrated_on"], record["fitted_on"]) == (sorted(keys[:12]), sorted(keys[12:18]))
    assert record["measures_fitted_on"] == sorted(keys[:18])

    # Ten steps do not teach the finder to tell a retina from other things, so its rows are never `ok` unaided.
    unseen = sample_of(jpeg(18), Label(variant(18)[1], RADIUS))
    assert locate(jpeg(18), model=model, measure="all").model == model.identity
    assert math.dist(find_disc(model, "fused", unseen.features).detection.centre, unseen.field_label.disc) < 25
    pipeline, case = Pipeline(model, measures=MEASURES), TrainingRun([], model).case(unseen)
    row, found = pipeline.row(case), pipeline.masks(case)["vessels"].pixels
    assert dice(found > 0, expected_vessels) > 0.2
    assert "failed" not in f"{row['disc_note']} {row['vessels_note']}"


def test_the_shipped_recipe_built_every_part_of_the_shipped_model():
    recorded = load_model().training["parts"]
    for parts in TRAINERS.values():
        assert {recorded[name]["recipe"]["digest"] for name in parts} == {shipped_recipe().digest(parts)}


def _random_batch(shapes, rng):
    def values(name):
        return rng.uniform(-1 if name == "kinds" else 0, 1, shapes[name]).astype(np.float32)

    return [{name: values(name) for name in shapes} for _ in range(2)]


def _weights_as_bytes(network):
    return Network(b"".join(weights.numpy().tobytes() for weights in network.state_dict().values()))


@pytest.mark.parametrize("network", ["vessels", "refiner"])
def test_an_interrupted_network_goes_on_to_the_same_weights(network, tmp_path, monkeypatch):
    loop = pytest.importorskip("odcore.training.loop")
    from odcore.training.localize.networks import Refiner
    from odcore.training.vessels.network import VesselNetwork

    shapes = VESSEL_SHAPES
    if network == "refiner":
        shapes = {"views": (3, 96, 96), "disc": 2, "radius": (), "fovea": 2, "right_eye": ()}
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "_export", _weights_as_bytes)
    drawn = []

    def train(checkpoints, stop_at=None):
        def draw(rng):
            if len(drawn) == stop_at:
                raise KeyboardInterrupt
            drawn.append(None)
            return _random_batch(shapes, rng)

        kind, run = VesselNetwork if network == "vessels" else Refiner, TrainingRun([], load_model())
        return loop.train_network(
            kind, run.network(network), draw, Round(5, 0.01, 1), replace(run, checkpoints=checkpoints)
        )

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=3)
    resumed = train(tmp_path)
    assert train(tmp_path).graph == resumed.graph
    assert len(drawn) == 5
    assert train(None).graph == resumed.graph


@pytest.mark.parametrize("weight", ["kind_weight", "kind_agreement", "touching_weight"])
def test_a_rounds_weights_of_the_loss_change_its_digest_and_what_is_learnt(weight, recipe, monkeypatch):
    loop = pytest.importorskip("odcore.training.loop")
    from odcore.training.vessels.network import VesselNetwork

    monkeypatch.setattr(loop, "_export", _weights_as_bytes)
    built = []
    for keys in ("", "", f"loss = {{ {weight} = 9 }},"):
        text, run = recipe.read_text().replace("steps = 25,", f"steps = 2, {keys}"), TrainingRun([], None)
        run.recipe = read_recipe(write(recipe.with_name("other.toml"), text.encode()))
        [round_] = run.rounds("vessels", 0)
        network = loop.train_network(VesselNetwork, None, partial(_random_batch, VESSEL_SHAPES), round_, run)
        built.append((run.recipe.digest(["vessels"]), network.graph))
    assert built[0] == built[1]
    assert all(plain != weighted for plain, weighted in zip(*built[1:], strict=True))


def _vessel_run(data, recipe, rounds, photographs):
    """Return a run of these rounds from scratch, in which only the first photograph has a mask."""
    recipe.write_text(recipe.read_text().replace("{ steps = 25, learning_rate = 0.02 }", rounds))
    samples = [sample_of(jpeg(number)) for number in range(photographs)]
    samples[0] = replace(samples[0], masks={"vessels": str(data / "clinic/veins/0_0.png")})
    run = TrainingRun(samples, None)
    run.recipe, run.model, run.training, run.validation = read_recipe(recipe), load_model(), samples, []
    return run


@pytest.mark.parametrize(("key", "learnt"), [("", False), (", masks_from = 1", True)])
def test_a_round_learns_from_the_masks_of_the_round_that_it_names(key, learnt, data, recipe, monkeypatch):
    loop = pytest.importorskip("odcore.training.loop")
    from odcore.training.vessels.trainer import train_vessels

    seeing = load_model().networks["vessels"]
    blind = Mock(side_effect=lambda view: [seeing(view)[0] - 99, seeing(view)[1]])
    networks, weights = [blind, seeing], []

    def train(kind, network, draw_batch, *_):
        weights.append(draw_batch(np.random.default_rng(0))[-1]["weights"])
        if not networks:
            raise KeyboardInterrupt
        return networks.pop()

    monkeypatch.setattr(loop, "train_network", train)
    monkeypatch.setattr("odcore.training.vessels.pseudo_labels._SHARP", 0)  # The drawn photographs are soft.
    rounds = ", ".join(f"{{ steps = 1, learning_rate = 1{keys} }}" for keys in ("", "", key))
    with pytest.raises(KeyboardInterrupt):
        train_vessels(_vessel_run(data, recipe, rounds, 2))
    assert [each.max() < 1 for each in weights] == [True, True, learnt]  # A network's own masks weigh less.


def test_each_round_draws_on_its_own_number_of_unmasked_photographs_and_share_of_small_jpegs(data, recipe, monkeypatch):
    loop = pytest.importorskip("odcore.training.loop")
    from odcore.training.vessels import trainer, views

    rounds = "{ steps = 1, learning_rate = 1, unmasked = 1 }, { steps = 1, learning_rate = 1, small_jpegs = 1 }"
    counts, labelled, reduced = [], Mock(wraps=trainer.pseudo_label_vessels), Mock(wraps=views._small_jpeg)

    def count(kind, network, draw_batch, *_):
        draw_batch(np.random.default_rng(0))
        counts.append((labelled.call_count, reduced.call_count))
        if len(counts) == 2:
            raise KeyboardInterrupt
        labelled.reset_mock()
        return network

    monkeypatch.setattr(trainer, "pseudo_label_vessels", labelled)
    monkeypatch.setattr(views, "_small_jpeg", reduced)
    monkeypatch.setattr(loop, "train_network", count)
    with pytest.raises(KeyboardInterrupt):
        trainer.train_vessels(_vessel_run(data, recipe, rounds, 4))
    assert counts == [(2, 0), (4, 5)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps = 10", "stpes = 10", r"parts\.finder\.rounds\.0\.steps: Field required"),
        ("steps = 25", "loss = { kinds = 2 }, steps = 25", r"vessels\.rounds\.0\.loss\.kinds.*'kind_weight'"),
        ("steps = 25", "small_jpegs = 40, steps = 25", r"vessels\.rounds\.0\.small_jpegs.*less than or equal to 1"),
        ("steps = 25", "masks_from = 1, steps = 25", "masks_from must name an earlier round"),
        ("test =", "tests =", r"sets\.clinic\.tests: Extra"),
        ("[parts]", "[parts", "cannot be read"),
        (
            "finder = { seed = 1, rounds = [",
            "finder = { seed = 1, rounds = [{ steps = 1, learning_rate = 1 }, ",
            "as many",
        ),
        ("sets.clinic", "sets.other", "needs the set .*other"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(data, recipe, old, new, message):
    recipe.write_text(recipe.read_text().replace(old, new))
    with pytest.raises(OdscreenError, match=message):
        read_recipe(recipe).check_sets(data)


def test_a_set_is_known_by_its_files_wherever_it_lies(data, recipe, tmp_path, command):
    folder = shutil.copytree(data / "clinic", tmp_path / "moved/clinic")
    write(folder / "images/.DS_Store", b"")
    assert read_recipe(recipe).check_sets(folder.parent) == [folder]
    write(folder / "cups/0_0.png", (folder / "discs/0_0.png").read_bytes())
    status, _, said = command("train", folder.parent, "--recipe", recipe, "--output", tmp_path / "model")
    assert (bool(status), f"its sha256 is {hash_folder(folder)}" in said) == (True, True)


def test_a_held_out_patient_who_is_not_in_the_set_is_refused(recipe):
    with pytest.raises(PrivateError) as refused:
        read_recipe(recipe).split([replace(sample_of(b""), set="data/clinic", path="0_0.jpg")])
    assert "'1', who is not a patient" in refused.value.detail


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sets": ["a"]}, "--output, or --recipe"),
        ({"sets": ["a"], "output": "b", "part": "cup"}, "--part needs --recipe"),
        ({"recipe": "r.toml", "steps": 0}, "takes the place of"),
        ({"recipe": "r.toml", "sets": ["a", "b"]}, "one folder"),
        ({"recipe": "r.toml", "part": "lens"}, "no part 'lens'"),
    ],
)
def test_options_that_do_not_go_with_a_recipe_are_refused(options, message):
    with pytest.raises(OdscreenError, match=message):
        learning.Train(**options)


def test_the_shipped_recipe_has_every_part_and_holds_out_half_of_grape():
    parts, grape = [part for parts in TRAINERS.values() for part in parts], shipped_recipe().sets["grape"]
    assert parts == learning._PARTS
    assert {*parts} == load_model().parts.keys() == {*shipped_recipe().parts.model_dump(), "evidence", "cup_fit"}
    assert (len(grape.test), {*grape.test} & {*grape.validation}) == (18, set())


@needs_fundus
def test_the_shipped_recipe_names_the_real_sets():
    assert len(shipped_recipe().check_sets(FUNDUS / "train")) == 7
    patients = sorted({int(file.name.partition("_")[0]) for file in (FUNDUS / "train/grape/images").iterdir()})
    assert shipped_recipe().sets["grape"].test == list(map(str, patients[1::2]))


@needs_fundus
def test_the_shipped_model_has_seen_only_training_photographs_and_no_test_patient():
    recipe, record = shipped_recipe(), load_model().training
    files = [(name, file) for name in recipe.sets for file in (FUNDUS / "train" / name / "images").iterdir()]
    samples = [replace(sample_of(file.read_bytes()), set=name, path=file.name) for name, file in files]
    _, test = recipe.split(samples)
    seen = {*record["fitted_on"], *record["calibrated_on"], *record["measures_fitted_on"]}
    assert len(test) == 67
    assert set() < seen <= {sample.key for sample in samples} - test
