"""The training loop, its pool of crops and its checkpoints."""

import copy
import hashlib
import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from gpuped.atomic import atomic_path
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import Device
from gpuped.devices.processor import has_feature
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.box_head.head import BoxHead
from gpuped.stages.convolution.layers import Network
from gpuped.training.network.crops import Cropper
from gpuped.training.network.inputs import input_cells
from gpuped.training.network.lighting import LAMPS, varied
from gpuped.training.network.loss import detection_loss
from gpuped.training.network.mining import false_alarms
from gpuped.training.network.model import FloatNetwork
from gpuped.training.network.muon import Muon
from gpuped.training.network.quantisation import quantise
from gpuped.training.network.recipe import NetworkRecipe

CHECKPOINT_SECONDS = 60
LAMPS_FROM = 0.7  # of the steps; before that, it learns what colour can tell
QUANTISING_CROPS = 384
AHEAD = 16  # steps' worth of crops that a worker may cut in advance

log = logging.getLogger("gpuped")


class Trainer:
    """A network and its optimisers on one of PyTorch's devices, and the pool that they draw on."""

    def __init__(self, recipe: NetworkRecipe, place: torch.device) -> None:
        self.recipe, self.place, self.done = recipe, place, 0
        self.network = FloatNetwork(recipe.shapes).to(place)
        self.network.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._dtype = torch.bfloat16 if _has_bfloat16(place) else torch.float32
        self._muon = Muon(list(self.network.convolutions.parameters()), recipe.decay, self._dtype)
        others = [*self.network.norms.parameters(), *self.network.head.parameters()]
        self._adam = torch.optim.Adam(others, fused=True)
        self._pool: list[np.ndarray] = []
        self.added = 0  # steps' worth of crops

    def add(self, crops: Sequence[np.ndarray]) -> None:
        """Put a step's fresh crops in place of the pool's oldest."""
        if not self._pool:
            self._pool = [np.zeros((self.recipe.pool, *part.shape), part.dtype) for part in crops]
        for kept, part in zip(self._pool, crops, strict=True):
            kept[self.added % self.recipe.pool] = part
        self.added += 1

    def step(self, rng: np.random.Generator) -> Tensor:
        """Learn from one batch, and return its loss."""
        recipe, share = self.recipe, self.recipe.share_of_rate(self.done)
        lamps = LAMPS if self.done >= LAMPS_FROM * recipe.steps else 0
        picks = tuple(rng.integers(side, size=recipe.batch) for side in (recipe.pool, recipe.fresh))
        pixels, boxes, cells = (kept[picks] for kept in self._pool)
        pixels, boxes, cells = varied(pixels, boxes, cells, rng, lamps)
        inputs, people, known = (
            torch.from_numpy(part).to(self.place) for part in (input_cells(pixels), boxes, cells)
        )
        is_mixed = self._dtype == torch.bfloat16
        with torch.autocast(self.place.type, torch.bfloat16, is_mixed):
            odds, guesses = self.network(inputs)
        loss = detection_loss(odds, guesses, people, known, self.network.stride)
        self.network.zero_grad()
        loss.backward()
        self._muon.step(share * recipe.rate)
        self._adam.param_groups[0]["lr"] = share * recipe.other_rate
        self._adam.step()
        self.done += 1
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "network": self.network.state_dict(),
            "momenta": self._muon.momenta,
            "adam": self._adam.state_dict()["state"],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.done = state["done"]
        self.network.load_state_dict(state["network"])
        self._muon.momenta = [momentum.to(self.place) for momentum in state["momenta"]]
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["adam"]})


def fit_network(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    recipe: NetworkRecipe,
    stage_of: Callable[[Network, BoxHead], NetworkStage],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    checkpoint: Path | None = None,
) -> NetworkStage:
    """Train a network, or go on from `checkpoint` if that exists, and round it to integers."""
    torch.manual_seed(seed)
    trainer = Trainer(recipe, _place_for(device))
    run = _fingerprint([*examples, *negatives], recipe, seed)
    state = _read_checkpoint(checkpoint, run) if checkpoint and checkpoint.exists() else None

    def rounded() -> NetworkStage:
        pixels, people, known = cropper.crops(QUANTISING_CROPS, trainer.network.stride, seed, 0)
        pixels, _, _ = varied(pixels, people, known, np.random.default_rng(seed))
        floats = copy.deepcopy(trainer.network).cpu().eval()
        return stage_of(*quantise(floats, torch.from_numpy(input_cells(pixels))))

    def save_and_report(loss: Tensor) -> None:
        if checkpoint:
            alarms = torch.from_numpy(cropper.alarms)
            _write_checkpoint(trainer.state() | {"run": run, "alarms": alarms}, checkpoint)
        log.warning(f"step {trainer.done:,} of {recipe.steps:,}: loss {loss.item():.3f}")

    with TemporaryDirectory(prefix="gpuped-") as scratch:
        cropper = Cropper.of(examples, negatives, Path(scratch), progress)
        if state:
            trainer.restore(state)
            cropper = replace(cropper, alarms=state["alarms"].numpy())
            log.warning(f"going on from step {trainer.done:,} of {recipe.steps:,}, in {checkpoint}")
        saved = time.monotonic()
        while trainer.done < recipe.steps:
            if trainer.done and trainer.done % recipe.mining == 0:
                rng = np.random.default_rng([seed, trainer.done, 2])
                found = false_alarms(rounded(), cropper, rng)
                cropper = replace(cropper, alarms=np.vstack([cropper.alarms, found]))
            for loss in _round(trainer, cropper, seed):
                progress("training the network", trainer.done, recipe.steps)
                if trainer.done == recipe.steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    save_and_report(loss)
                    saved = time.monotonic()
        return rounded()


def _round(trainer: Trainer, cropper: Cropper, seed: int) -> Iterator[Tensor]:
    """Fill the pool if it is empty, and yield each step's loss until it is time to mine."""
    recipe, threads = trainer.recipe, get_threads()
    stop = min((trainer.done // recipe.mining + 1) * recipe.mining, recipe.steps)
    start = trainer.done + (recipe.pool - 1 if trainer.added else 0)
    # On a CPU, cutting crops is about a quarter of the work.
    workers = threads - 1 if trainer.place.type == "cuda" else (threads + 2) // 4
    torch.set_num_threads(threads - workers)
    crops = _Numbered(partial(cropper.crops, recipe.fresh, trainer.network.stride, seed))
    numbers = range(start, stop + recipe.pool - 1)
    ahead = AHEAD if workers else None
    for fresh in DataLoader(
        crops, None, sampler=numbers, num_workers=workers, prefetch_factor=ahead
    ):
        trainer.add([part.numpy() for part in fresh])
        if trainer.added >= recipe.pool:
            yield trainer.step(np.random.default_rng([seed, trainer.done, 1]))


class _Numbered(torch.utils.data.Dataset[Any]):
    def __init__(self, make: Callable[[int], Any]) -> None:
        self._make = make

    def __getitem__(self, number: int) -> Any:
        return self._make(number)


def _place_for(device: Device) -> torch.device:
    is_card = device.name.partition(":")[0] == "cuda"
    if is_card and torch.cuda.is_available():
        place = torch.device("cuda", int(device.name.partition(":")[2] or 0))
        torch.cuda.set_device(place)
        return place
    if is_card:
        log.warning("warning: this PyTorch has no CUDA, so the network is trained on the CPU")
    return torch.device("cpu")


def _has_bfloat16(place: torch.device) -> bool:
    if place.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_feature("avx512bf16")


def _fingerprint(images: Sequence[Example], recipe: NetworkRecipe, seed: int) -> str:
    """Name a run by all that decides its result, but for where the images lie."""
    digest = hashlib.sha256(repr((recipe, seed)).encode())
    for image in images:
        digest.update(repr((Path(image.name).name, image.frame)).encode() + image.boxes.tobytes())
    return digest.hexdigest()


def _write_checkpoint(state: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        torch.save(state, draft)


def _read_checkpoint(path: Path, run: str) -> dict[str, Any]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError):
        raise InputError(f"{path} is not a whole checkpoint; delete it to start again") from None
    if state.get("run") != run:
        raise InputError(
            f"{path} is the checkpoint of a run with other images, steps or seed; "
            "repeat that run's command, or delete the file to start again"
        )
    return state
