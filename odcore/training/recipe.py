"""Reads a recipe: a TOML file that names all the data and settings from which a model is built."""

import hashlib
import os
import re
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import pydantic
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from odcore.errors import OdscreenError, PrivateError
from odcore.training.sample import Sample

SHIPPED_RECIPE = Path(__file__).with_name("recipe.toml")


class _Table(pydantic.BaseModel, extra="forbid", coerce_numbers_to_str=True):
    """A table of the recipe, in which a misspelt key is an error."""


class Pretrained(_Table):
    """The MobileNetV3 weights to start from, on Hugging Face."""

    repository: str
    revision: str


class SetRecipe(_Table):
    """A set's hash, and the patients who are kept out of training."""

    sha256: str
    patient: re.Pattern[str] = re.compile(r".*(?=\.)")
    """Finds the patient in a photograph's path. By default each photograph is of a patient of its own."""
    validation: list[str] = []
    test: list[str] = []


class RoundSettings(_Table):
    """The length and the learning rate of one round of training."""

    steps: PositiveInt
    learning_rate: PositiveFloat


class NetworkSettings(_Table):
    """The seed and the rounds with which a network is trained."""

    seed: NonNegativeInt
    rounds: Sequence[RoundSettings] = pydantic.Field(min_length=1)


class VesselRoundSettings(RoundSettings):
    """A round of the vessel network, whose loss and patches can be set too. `Round` describes each key."""

    loss: dict[Literal["kind_weight", "kind_agreement", "touching_weight"], PositiveFloat] = {}
    unmasked: NonNegativeInt | None = None
    small_jpegs: float | None = pydantic.Field(None, ge=0, le=1)
    touching: float | None = pydantic.Field(None, ge=0, le=0.8)
    masks_from: PositiveInt | None = None


class VesselSettings(NetworkSettings):
    """The settings of the vessel network, whose rounds have more keys."""

    rounds: Sequence[VesselRoundSettings] = pydantic.Field(min_length=1)


class FitSettings(_Table):
    """The seed of a small fitted part, and how many degraded copies it is fitted on."""

    seed: NonNegativeInt
    copies: PositiveInt


class Parts(_Table):
    """The settings of each part of the model. The papers' `evidence` and the `cup_fit` have none."""

    finder: NetworkSettings
    refiner: NetworkSettings
    calibrations: FitSettings
    fovea: FitSettings
    flaws: FitSettings
    text: NetworkSettings
    cup: NetworkSettings
    cup_error: FitSettings
    vessels: VesselSettings
    calibre_error: FitSettings


class Recipe(_Table):
    """All that a model is built from. Without `pretrained`, the networks start from random weights."""

    pretrained: Pretrained | None = None
    parts: Parts
    sets: dict[str, SetRecipe] = pydantic.Field(min_length=1)

    def digest(self, parts: Collection[str]) -> str:
        """Hash all that these parts are made from, so that a change to the recipe rebuilds only what it bears on."""
        settings = {"finder", "refiner", "calibrations", *parts}  # Every part is given the disc that these find.
        inputs = self.model_dump_json(include={"pretrained": True, "sets": True, "parts": settings})
        return hashlib.sha256(inputs.encode()).hexdigest()[:12]

    def check_sets(self, data: str | os.PathLike[str]) -> list[Path]:
        """Return the folder of each set in `data`, after checking that it holds exactly the recipe's files."""
        for name, wanted in self.sets.items():
            if not (folder := Path(data, name)).is_dir():
                raise OdscreenError(f"The recipe needs the set {folder}. Name the folder that holds its sets.")
            if (found := hash_folder(folder)) != wanted.sha256:
                raise OdscreenError(f"{folder} is not the recipe's set: its sha256 is {found}, not {wanted.sha256}.")
        return [Path(data, name) for name in self.sets]

    def patient(self, sample: Sample) -> str:
        """Return the patient of a photograph of one of the sets."""
        name = Path(sample.set).parts[-1]
        if not (found := self.sets[name].patient.search(sample.path)):
            raise PrivateError(f"The recipe's pattern finds no patient in {name}/{sample.path}.")
        return found[0]

    def split(self, samples: Sequence[Sample]) -> tuple[set[str], set[str]]:
        """Return the keys of the validation patients' photographs, and those of the test patients'."""
        validation, test = set[str](), set[str]()
        for name, wanted in self.sets.items():
            patients: dict[str, set[str]] = {}
            for sample in (sample for sample in samples if Path(sample.set).parts[-1] == name):
                patients.setdefault(self.patient(sample), set()).add(sample.key)
            if unknown := {*wanted.validation, *wanted.test} - patients.keys():
                raise PrivateError(f"The recipe holds out {min(unknown)!r}, who is not a patient of the set {name}.")
            validation.update(*(patients[patient] for patient in wanted.validation))
            test.update(*(patients[patient] for patient in wanted.test))
        return validation, test


def read_recipe(file: str | os.PathLike[str]) -> Recipe:
    """Read and check a recipe. The message of a mistake names its key."""
    try:
        recipe = Recipe(**tomllib.loads(Path(file).read_text("utf-8-sig")))
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        raise OdscreenError(f"{file}: {'.'.join(map(str, error['loc']))}: {error['msg']}.") from None
    except (OSError, ValueError) as error:
        raise OdscreenError(f"The recipe {file} cannot be read: {error}") from None
    if len(recipe.parts.finder.rounds) != len(recipe.parts.refiner.rounds):
        raise OdscreenError(f"{file}: the finder and the refiner train together, and need as many rounds each.")
    if any((each.masks_from or 0) > earlier for earlier, each in enumerate(recipe.parts.vessels.rounds)):
        raise OdscreenError(f"{file}: masks_from must name an earlier round of the vessel network, counted from 1.")
    if nested := [name for name in recipe.sets if Path(name).name != name]:
        raise OdscreenError(f"{file}: a set is named by one folder's name, not by a path such as {nested[0]!r}.")
    return recipe


@cache
def shipped_recipe() -> Recipe:
    """Return the recipe that comes with odscreen, whose settings are also the defaults of training without one."""
    return read_recipe(SHIPPED_RECIPE)


def hash_folder(folder: Path) -> str:
    """Return the SHA-256 of what `sha256sum` prints for a folder's files, in order of path, without hidden ones."""
    paths = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    shown = (path for path in paths if "/." not in f"/{path}")
    lines = (f"{hashlib.sha256((folder / path).read_bytes()).hexdigest()}  {path}\n" for path in shown)
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
