"""Training the network, with PyTorch as the oracle of the integer one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gpuped
from gpuped.detectors.model import Search
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import CPU
from gpuped.devices.threads import get_threads, set_threads
from gpuped.errors import InputError
from gpuped.evaluation import evaluate
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.convolution import run_network
from gpuped.stages.network_input import network_input
from gpuped.stages.network_input.views import Views
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.suppression import Overlap
from gpuped.training import conv_hot, driver
from gpuped.training.network.inputs import input_cells
from gpuped.training.network.recipe import NetworkRecipe
from tests.figures import JUDGE, drawn

PEOPLE = [drawn(seed) for seed in range(24)]


@pytest.fixture
def small_recipe(monkeypatch):
    network = NetworkRecipe(steps=120, batch=8, fresh=4, pool=4, mining=40)
    recipe = conv_hot.ConvHotRecipe(network, replace(conv_hot.JUDGE, **JUDGE))
    monkeypatch.setattr(conv_hot, "ConvHotRecipe", lambda: recipe)
    usual = get_threads()
    set_threads(1)  # PyTorch's threads spin, which is very slow on a busy machine
    yield
    set_threads(usual)


def test_without_pytorch_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(driver, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"gpuped\[train\]"):
        gpuped.train(PEOPLE, "conv-hot")


def test_steps_are_only_for_a_new_network():
    with pytest.raises(InputError, match="conv-hot"):
        gpuped.train(PEOPLE, "cascade", steps=10)


@pytest.mark.torch
def test_the_integer_network_follows_the_float_one():
    import torch

    from gpuped.training.network import model, quantisation

    # Each pixel is 2×2 in the image, so that the network's octave is exactly the picture.
    picture = as_rgb(sample_paths()[0])[200:456, :320].copy()
    image = picture.repeat(2, axis=0).repeat(2, axis=1)
    inputs = torch.from_numpy(input_cells(picture.transpose(2, 0, 1)[None]))
    torch.manual_seed(0)
    torch.set_num_threads(1)
    floats = model.FloatNetwork(NetworkRecipe().shapes)
    torch.nn.init.normal_(floats.head.weight, std=0.3)
    with torch.no_grad():
        for _ in range(200):  # for the normalisations' running means
            floats(inputs)
        odds, _ = floats.eval()(inputs)
    network, head = quantisation.quantise(floats, inputs)

    batch, stage = (
        Batch.pack([image], CPU),
        NetworkStage(network, head, Overlap(), 0, (40, 125), 27),
    )
    views = Views(stage.octaves.views(batch.sizes, Search(64), 1 << 28)[0].table[:1])
    cells = network_input(build_octaves(batch), batch.sizes, views)
    gaps = cells.astype(int) - inputs.flatten(0, 2).numpy()
    assert np.abs(gaps).max() <= 3 and (gaps != 0).mean() < 0.01
    features = run_network(cells, views.maps, network)
    scores = (features @ head.weights[0, :-1] + head.weights[0, -1]) / 256 / 1024
    assert np.std(scores - odds.numpy().ravel()) < 0.15 * odds.std().item()


@pytest.mark.torch
def test_a_stopped_run_goes_on_from_its_checkpoint_and_learns(small_recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuped.training.network.trainer.CHECKPOINT_SECONDS", 0)
    output, steps = tmp_path / "new" / "m.safetensors", []

    def train(stop_at=None, seed=0):
        def progress(step, done, total):
            if step == "training the network":
                steps.append(done)
                if done == stop_at:
                    raise KeyboardInterrupt

        return gpuped.train(PEOPLE, "conv-hot", output, seed=seed, device="cpu", progress=progress)

    with pytest.raises(KeyboardInterrupt):
        train(stop_at=51)
    with pytest.raises(InputError, match="other images, steps or seed"):
        train(seed=1)
    train()
    assert steps == [*range(1, 52), *range(51, 121)]
    assert list(Path(output).parent.iterdir()) == [output]
    unseen = [drawn(seed) for seed in range(100, 120)]
    assert evaluate(gpuped.load(output, "cpu"), unseen).ap50 > 0.85
