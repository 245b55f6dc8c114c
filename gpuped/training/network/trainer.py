"""The training loop, its pool of crops and its checkpoints."""

import hashlib
import logging
import pickle
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from gpuped.atomic import atomic_path
from gpuped.devices import Device
from gpuped.devices.processor import has_feature
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.box_head.head import BoxHead
from gpuped.stages.convolution.layers import Network
from gpuped.training.network.crops import Cropper
from gpuped.training.network.lighting import LAMPS, mirrored, relit
from gpuped.training.network.loss import detection_loss
from gpuped.training.network.model import FloatNetwork, network_input
from gpuped.training.network.muon import Muon
from gpuped.training.network.quantisation import quantise
from gpuped.training.network.recipe import NetworkRecipe

CHECKPOINT_SECONDS = 60
LAMPS_FROM = 0.7  # of the steps; before that, it learns what colour can tell
QUANTISING_CROPS = 384

log = logging.getLogger("gpuped")


class Trainer:
    """A network, its optimisers and a pool of crops, all on one of PyTorch's devices."""

    def __init__(self, recipe: NetworkRecipe, place: torch.device) -> None:
        self.recipe, self.place, self.done = recipe, place, 0
        self.network = FloatNetwork(recipe.shapes).to(place)
        self.network.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._dtype = torch.bfloat16 if _has_bfloat16(place) else torch.float32
        self._muon = Muon(list(self.network.convolutions.parameters()), recipe.decay, self._dtype)
        others = [*self.network.norms.parameters(), *self.network.head.parameters()]
        self._adam = torch.optim.Adam(others, fused=True)
        self._pool: list[Tensor] = []

    def add(self, number: int, crops: Sequence[Tensor]) -> None:
        """Put a step's fresh crops in place of the pool's oldest."""
        if not self._pool:
            shapes = [(self.recipe.pool, *part.shape) for part in crops]
            self._pool = [
                torch.zeros(shape, dtype=part.dtype, device=self.place)
                for shape, part in zip(shapes, crops, strict=True)
            ]
        for kept, part in zip(self._pool, crops, strict=True):
            kept[number % self.recipe.pool].copy_(part, non_blocking=True)

    def step(self) -> Tensor:
        """Learn from one batch, and return its loss."""
        recipe, share = self.recipe, self.recipe.share_of_rate(self.done)
        lamps = LAMPS if self.done >= LAMPS_FROM * recipe.steps else 0
        picks = torch.randint(recipe.pool * recipe.fresh, (recipe.batch,), device=self.place)
        pixels, people, known = (kept.flatten(0, 1)[picks] for kept in self._pool)
        rgb, people, known = mirrored(pixels, people, known)
        inputs = network_input(relit(rgb, lamps))
        is_mixed = self._dtype == torch.bfloat16
        with torch.autocast(self.place.type, torch.bfloat16, is_mixed):
            odds, boxes = self.network(inputs)
        loss = detection_loss(odds, boxes, people, known, self.network.stride)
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
            "momenta": self._muon.momenta.bfloat16(),
            "adam": self._adam.state_dict()["state"],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.done = state["done"]
        self.network.load_state_dict(state["network"])
        self._muon.momenta.copy_(state["momenta"])
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["adam"]})


def fit_network(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    recipe: NetworkRecipe,
    *,
    seed: int,
    device: Device,
    progress: Progress,
    checkpoint: Path | None = None,
) -> tuple[Network, BoxHead]:
    """Train a network, or go on from `checkpoint` if that exists, and round it to integers."""
    torch.manual_seed(seed)
    trainer = Trainer(recipe, _place_for(device))
    run = _fingerprint([*examples, *negatives], recipe, seed)
    if checkpoint and checkpoint.exists():
        trainer.restore(_read_checkpoint(checkpoint, run))
        log.warning(f"going on from step {trainer.done:,} of {recipe.steps:,}, in {checkpoint}")
        torch.manual_seed(seed + trainer.done)

    def save() -> None:
        if checkpoint:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(checkpoint) as draft:
                torch.save(trainer.state() | {"run": run}, draft)

    with TemporaryDirectory(prefix="gpuped-") as scratch:
        cropper = Cropper.of(examples, negatives, Path(scratch), progress)
        if trainer.done < recipe.steps:
            crops = partial(cropper.crops, recipe.fresh, trainer.network.stride, seed)
            _train(trainer, crops, save, progress)
        pixels, _, _ = cropper.crops(QUANTISING_CROPS, trainer.network.stride, seed, 0)
    torch.manual_seed(seed)
    inputs = network_input(relit(torch.from_numpy(pixels)))
    return quantise(trainer.network.cpu().eval(), inputs)


def _train(
    trainer: Trainer, crops: Callable[[int], Any], save: Callable[[], None], progress: Progress
) -> None:
    recipe, is_on_gpu = trainer.recipe, trainer.place.type == "cuda"
    numbers = range(trainer.done, recipe.steps + recipe.pool - 1)
    # On a CPU, cutting crops is about a sixth of the work.
    workers = get_threads() - 1 if is_on_gpu else get_threads() // 6
    torch.set_num_threads(get_threads() - workers)
    loader: DataLoader[Any] = DataLoader(
        _Numbered(crops), None, sampler=numbers, num_workers=workers, pin_memory=is_on_gpu
    )
    saved = time.monotonic()
    for number, fresh in zip(numbers, loader, strict=True):
        trainer.add(number, fresh)
        if number - numbers.start + 1 < recipe.pool:
            continue
        loss = trainer.step()
        progress("training the network", trainer.done, recipe.steps)
        if trainer.done == recipe.steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
            save()
            saved = time.monotonic()
            log.warning(f"step {trainer.done:,} of {recipe.steps:,}: loss {loss.item():.3f}")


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
