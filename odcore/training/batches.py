"""Feeds the training loop. A GPU needs every core to draw its batches, and still has time to see each again."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from loky import cpu_count
from torch.utils.data import DataLoader, default_collate

from odcore.training.run import Round
from odcore.workers.process import prepare_worker

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

DrawBatch = Callable[[np.random.Generator], list[Mapping[str, Any]]]
"""Gives each member of a batch as arrays by name: `views` is the input, and the rest are its targets."""

_WORKERS = max(cpu_count() - 2, 0) if DEVICE.type == "cuda" and sys.platform == "linux" else 0
"""Without a GPU, the network itself needs the cores. Only Linux forks safely, which shares the samples uncopied."""
_STEPS_BETWEEN_USES = 25


def map_on_spare_cores(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Yield `function` of each item in order, worked out on the cores that training on a GPU leaves free."""
    items_as_dataset: Any = items
    yield from DataLoader(
        items_as_dataset,
        batch_size=None,
        collate_fn=function,
        num_workers=_WORKERS,
        multiprocessing_context="fork" if _WORKERS else None,
        worker_init_fn=lambda _: prepare_worker(),
        pin_memory=DEVICE.type == "cuda",
        generator=torch.Generator(),  # Otherwise it draws from the generator that a checkpoint restores.
    )


def step_inputs(draw_batch: DrawBatch, round_: Round, done: int) -> Iterator[dict[str, torch.Tensor]]:
    """Yield the arrays of each step that is left after `done`. They depend only on the round and the step.

    A step has its own batches and, where each has several uses, those of some earlier steps (Choi et al. 2019).
    """

    def draw(step: int) -> dict[str, torch.Tensor]:
        rng = np.random.default_rng([round_.seed, step])
        return dict(default_collate([member for _ in range(round_.batches) for member in draw_batch(rng)]))

    reach = (round_.uses - 1) * _STEPS_BETWEEN_USES
    recent: deque[dict[str, torch.Tensor]] = deque(maxlen=reach + 1)
    steps = range(max(done - reach, 0), round_.steps)
    for step, drawn in zip(steps, map_on_spare_cores(draw, steps), strict=True):
        recent.appendleft({name: values.to(DEVICE, non_blocking=True) for name, values in drawn.items()})
        if step >= done:
            used = list(islice(recent, 0, None, _STEPS_BETWEEN_USES))
            yield {name: torch.cat([each[name] for each in used]) for name in drawn}
