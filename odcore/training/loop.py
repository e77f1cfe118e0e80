"""The one training loop. A network comes in and goes out as ONNX, and trains on a GPU where there is one."""

import io
import logging
import os
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.rules import common
from torch import nn
from torch.optim.lr_scheduler import LRScheduler, OneCycleLR
from torch.utils.data import default_collate

from odcore.networks.network import Network
from odcore.training.quantization import EXACT
from odcore.training.recipe import Pretrained
from odcore.training.run import Round, TrainingRun
from odcore.workers.process import keep_freed_memory

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_FAST_IN_16_BITS = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
"""Whether the processor has 16-bit arithmetic. Where it is emulated, it is slower than 32-bit."""
_SECONDS_BETWEEN_CHECKPOINTS = 60


class Trainable(nn.Module):
    """A network with its own loss, which takes a batch's arrays by name."""

    name: str
    view_size: int
    any_size = False
    """Whether the exported network also takes views of other sizes."""
    loss: Callable[..., torch.Tensor]

    def predict(self, views: torch.Tensor) -> list[torch.Tensor]:
        """Run the network for its loss, in mixed precision where that is faster."""
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=_FAST_IN_16_BITS):
            return [output.float() for output in self(views.contiguous(memory_format=torch.channels_last))]

    def load_pretrained(self, source: Pretrained) -> None:
        """Load the weights that training from scratch starts with. By default they stay random."""

    def schedulers(self, steps: int, learning_rate: float) -> list[LRScheduler]:
        """Return the schedules of the learning rate, each with its optimizer."""
        adam = torch.optim.AdamW(self.parameters(), learning_rate, weight_decay=0.03, fused=True)
        return [OneCycleLR(adam, learning_rate, total_steps=max(steps, 20), pct_start=0.12)]


def train_network(
    kind: type[Trainable],
    start: Network | None,
    draw_batch: Callable[[np.random.Generator], list[Mapping[str, Any]]],
    round_: Round,
    run: TrainingRun,
) -> Network:
    """Train a network for one round, from `start` or else from scratch.

    `draw_batch` gives each member of a batch as arrays by name: `views` is the input, and the rest are its targets.
    A round that was interrupted goes on from its checkpoint, and ends with the same weights as one that was not.
    """
    if finished := finished_network(kind, round_, run):
        return finished
    checkpoint = _checkpoint(kind, round_, run)
    torch.manual_seed(round_.seed)
    keep_freed_memory(2000)
    network = kind()
    if start:
        _load_weights(network, start)
    elif run.pretrained:
        network.load_pretrained(run.pretrained)
    network.to(DEVICE, memory_format=torch.channels_last).train()
    schedulers = network.schedulers(round_.steps, round_.learning_rate)
    stateful = [network, *(scheduler.optimizer for scheduler in schedulers), *schedulers]
    done = _restore(checkpoint, stateful) if checkpoint and checkpoint.exists() else 0
    saved = time.monotonic()

    def draw(step: int) -> dict[str, torch.Tensor]:
        batch = default_collate(draw_batch(np.random.default_rng([round_.seed, step])))
        return {name: values.to(DEVICE) for name, values in batch.items()}

    drawer = ThreadPoolExecutor(1)
    batch = drawer.submit(draw, done)
    torch.set_flush_denormal(True)  # Faster, but it is the whole thread's setting, so it must be undone.
    try:
        for step, _ in enumerate(run.progress(kind.name, round_.steps - done), done + 1):
            network.zero_grad()
            loss = network.loss(**batch.result(), **round_.loss)
            if step < round_.steps:  # The backward pass leaves Python free to draw the next batch.
                batch = drawer.submit(draw, step)
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            for scheduler in schedulers:
                scheduler.optimizer.step()
                scheduler.step()
            if checkpoint and time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                _save(checkpoint, stateful, step)
                saved = time.monotonic()
    finally:
        torch.set_flush_denormal(False)
        drawer.shutdown()
    exported = _export(network)
    if checkpoint:
        _write(checkpoint.with_suffix(".onnx"), exported.graph)
        checkpoint.unlink(missing_ok=True)
    return exported


def finished_network(kind: type[Trainable], round_: Round, run: TrainingRun) -> Network | None:
    """Return the network of a round that an earlier run finished, if there is one."""
    file = (checkpoint := _checkpoint(kind, round_, run)) and checkpoint.with_suffix(".onnx")
    return Network(file.read_bytes()) if file and file.exists() else None


def _checkpoint(kind: type[Trainable], round_: Round, run: TrainingRun) -> Path | None:
    return run.checkpoints and run.checkpoints / f"{kind.name}-{round_.seed}.pt"


def _save(checkpoint: Path, stateful: list[Any], steps: int) -> None:
    states = [each.state_dict() for each in stateful]
    torch.save((states, torch.get_rng_state(), steps), content := io.BytesIO())
    _write(checkpoint, content.getvalue())


def _restore(checkpoint: Path, stateful: list[Any]) -> int:
    """Load a checkpoint into the network, its optimizers and torch's generator. Return the steps that are done."""
    states, torch_state, steps = torch.load(checkpoint, "cpu", weights_only=True)
    torch.set_rng_state(torch_state)
    for each, state in zip(stateful, states, strict=True):
        each.load_state_dict(state)
    return int(steps)


def _write(file: Path, content: bytes) -> None:
    """Write a file whole or not at all, even if the power fails."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(partial := file.with_suffix(".partial"), "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def _export(network: Trainable) -> Network:
    """Export without optimising, so that the weights keep their names and can be trained further."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    network = network.cpu().eval().to(memory_format=torch.contiguous_format)
    with warnings.catch_warnings(action="ignore"):
        views = torch.zeros(1, 3, network.view_size, network.view_size)
        program = torch.onnx.export(network, (views,), input_names=["views"], optimize=False, verbose=False)
    # Left as computed zeros, the missing biases stop ONNX Runtime fusing the layers.
    optimizer.fold_constants(program.model)
    rewriter.rewrite(program.model, [common.remove_optional_bias_from_conv_rule])
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    del model.graph.value_info[:]
    for part in (model.graph, *model.graph.node, *model.graph.initializer, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]  # These hold the paths of the machine that trained it.
    for port in (*model.graph.input, *model.graph.output) if network.any_size else ():
        for axis, name in zip(port.type.tensor_type.shape.dim[2:], ("rows", "columns"), strict=True):
            axis.dim_param = f"{port.name}_{name}"
    return Network(model.SerializeToString())


def _load_weights(network: Trainable, exported: Network) -> None:
    tensors = onnx.load_from_string(exported.graph).graph.initializer
    stored = {tensor.name.removeprefix(EXACT): tensor for tensor in tensors}
    for name, weights in network.state_dict().items():
        if not name.endswith("num_batches_tracked"):
            weights.copy_(torch.tensor(onnx.numpy_helper.to_array(stored[name])))
