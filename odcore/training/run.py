"""The state of one training run, which the trainer of each part reads and adds to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from odcore.labels.correction import as_json
from odcore.model import Model
from odcore.networks.network import Network
from odcore.pipeline import ALWAYS, Pipeline
from odcore.stage import Case, Stage
from odcore.training.recipe import Pretrained, Recipe, shipped_recipe
from odcore.training.sample import Sample, choose_validation, merge_copies

Progress = Callable[[str, int], Iterable[int]]
"""Counts from 0 to a number of steps, as `range` does, and shows how far it is under a title."""

_MOST_UNLABELLED = 400


class Round(NamedTuple):
    """One pass of the training loop. The network of each round labels more samples for the next."""

    steps: int
    learning_rate: float
    seed: int
    loss: Mapping[str, float] = {}
    """The weights that take the place of the defaults in the network's loss."""
    unmasked: int = 400
    """How many photographs without masks the vessel network labels for itself. Each takes 3 MB of memory."""
    small_jpegs: float = 0
    """The share of the vessel network's patches that are reduced and saved as JPEG."""
    touching: float = 0
    """The share of its patches in which a wide artery is laid against a wide vein, as the two often leave the disc."""
    masks_from: int | None = None
    """The earlier round, counted from 1, whose network draws the missing masks. By default it is the last one.

    Masks grow wider with each round that learns from the last one's.
    """


@dataclass
class TrainingRun:
    """The samples and settings of a run, and `model`, which holds the parts that are fitted so far."""

    samples: Sequence[Sample]
    base: Model | None
    """The model to start from, or None to train from scratch."""
    seed: int = 0
    steps: int | None = None
    """By default this follows the number of labels. 0 keeps the networks."""
    force: bool = False
    progress: Progress = lambda title, steps: range(steps)
    recipe: Recipe | None = None
    """Takes the place of `seed` and `steps`, and decides which samples are held out."""
    checkpoints: Path | None = None
    """The folder where a network is saved as it trains, and is resumed from."""
    digest: str | None = None
    """The hash of all in the recipe that bears on the parts now being trained."""

    def __post_init__(self) -> None:
        known = self.base.training if self.base else {}
        seen = {name: known.get(name, []) for name in ("fitted_on", "calibrated_on", "measures_fitted_on")}
        self.notes: list[str] = []  # They reach the run's log, so they name no photograph.
        origin = self.base.identity if self.base else "ImageNet" if self.pretrained else "random weights"
        record = {"started_from": origin, "seed": self.seed, "parts": dict(known.get("parts", {})), **seen}
        self.model = replace(self.base or Model({}, {}, {}, {}), training=record | {"notes": self.notes})
        self.changed = False

        samples = merge_copies(self.samples)
        if self.recipe:
            held, left_out = self.recipe.split(self.samples)
        else:
            held = choose_validation(samples, set(seen["fitted_on"]))
            left_out = set([sample.key for sample in samples if not sample.labelled][_MOST_UNLABELLED:])
        self.samples = [sample for sample in samples if sample.key not in left_out]
        self.training = [sample for sample in self.samples if sample.key not in held]
        self.validation = [sample for sample in self.samples if sample.key in held]

    @property
    def pretrained(self) -> Pretrained | None:
        """The weights that a network starts from when it is trained from scratch."""
        return (self.recipe or shipped_recipe()).pretrained

    def settings(self, part: str) -> Any:
        """Return a part's settings in the recipe. Without one, they are the shipped recipe's with the run's seed."""
        if self.recipe:
            return getattr(self.recipe.parts, part)
        return getattr(shipped_recipe().parts, part).model_copy(update={"seed": self.seed})

    def split(self, has_masks: Callable[[Sample], object]) -> tuple[list[Sample], list[Sample]]:
        """Return the samples that train a measure and those that check it. Tuning holds out a fifth of the masks."""
        if not self.base:
            return self.training, self.validation
        held = [sample for sample in self.samples if has_masks(sample)][::5]
        keys = {sample.key for sample in held}
        return [sample for sample in self.samples if sample.key not in keys], held

    def accepts(self, network: str, new: Sequence[float], old: Sequence[float]) -> bool:
        """Return whether a tuned network is taken, given its Dice and the starting one's on each held-out mask."""
        accepted = self.force or np.mean(new) >= np.mean(old) - 0.01
        self.notes.append(
            f"On {len(new)} held-out masks the tuned {network}'s Dice is {np.mean(new):.3f}, the starting one's "
            f"{np.mean(old):.3f}.{'' if accepted else ' The starting one is kept; --force takes the tuned one.'}"
        )
        return bool(accepted)

    def add(self, **parts: Any) -> None:
        """Put networks, and small fits such as a regression's weights, into the model under their names."""
        networks = {name: part for name, part in parts.items() if isinstance(part, Network)}
        fits = {name: part for name, part in parts.items() if name not in networks}
        self.model = replace(self.model, networks=self.model.networks | networks, fits=self.model.fits | fits)

    def record(
        self, part: str, training: Sequence[Sample], validation: Sequence[Sample], scores: Mapping[str, Any]
    ) -> None:
        """Record in the model how a part was made: its recipe, its data and its scores."""
        recipe, sets = None, {}
        if self.recipe:
            settings = self.recipe.parts.model_dump().get(part, {})
            recipe = {"digest": self.digest, "pretrained": self.pretrained and dict(self.pretrained), **settings}
            sets = {name: wanted.sha256 for name, wanted in self.recipe.sets.items()}
        data = {"sets": sets, "training": len(training), "validation": len(validation)}
        self.model.training["parts"][part] = {"recipe": recipe, "data": data, "scores": dict(scores)}
        self.changed = True

    def remember(self, samples: Iterable[Sample], under: str = "measures_fitted_on") -> None:
        """Record that the model has seen `samples`, so that `evaluate` can warn of them."""
        self.model.training[under] = sorted({*self.model.training[under], *(sample.key for sample in samples)})

    def can_train(self, network: str) -> bool:
        """Return whether networks are trained in this run. If not, note that `network` is kept, and why."""
        if self.steps != 0 and all(map(find_spec, ("torch", "onnxscript"))):
            return True
        reason = "." if self.steps == 0 else ": tuning needs the training extra."
        self.notes.append(f"The starting model's {network} kept{reason}")
        return False

    def network(self, name: str) -> Network | None:
        """Return the network to train further, or None if it is to be trained from scratch."""
        return (self.model.completed if self.base else self.model).networks.get(name)

    def rounds(self, name: str, steps: int, learning_rate: float | None = None) -> list[Round]:
        """Return a network's rounds from scratch or, with a starting model, one round of `steps` to tune it."""
        if self.base:  # A short tuning has no time to recover from a high learning rate.
            return [Round(steps, learning_rate or float(np.interp(steps, (1000, 2500), (2e-4, 1e-3))), self.seed)]
        settings = self.settings(name)
        rounds = enumerate((each.model_dump(exclude_none=True) for each in settings.rounds), settings.seed)
        return [Round(seed=seed, **each | {"steps": self.steps or each["steps"]}) for seed, each in rounds]

    def case(self, sample: Sample, model: Model | None = None) -> Case:
        """Return the photograph as a measure sees it, with its label laid over the model's answer."""
        pipeline, label = Pipeline(model or self.model), sample.label.to_dict()
        case = pipeline.case(sample.field, sample.decode, as_json(label) if label else None)
        pipeline.run(Stage("training", lambda _: {}, needs=tuple(stage.name for stage in ALWAYS)), case)
        return case
