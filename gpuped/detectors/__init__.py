"""One pipeline per method, and the loading of their models."""

from importlib import import_module
from os import PathLike
from pathlib import Path

from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors.model import Model
from gpuped.errors import ModelError
from gpuped.io.model_file import read_model

SHIPPED = Path(__file__).parent.parent / "models"
METHODS = {
    "cascade": "gpuped.detectors.cascade.Cascade",
    "conv-hot": "gpuped.detectors.conv_hot.ConvHot",
    "fused": "gpuped.detectors.fused.Fused",
    "hot-haar": "gpuped.detectors.hot_haar.HotHaar",
    "rrr": "gpuped.detectors.rrr.Rrr",
}


def shipped_models() -> list[str]:
    """Return the names of the models that come with gpuped, with the default first."""
    names = (path.stem for path in SHIPPED.glob("*.safetensors"))
    return sorted(names, key=lambda name: (name != DEFAULT_MODEL, name))


def model_path(model: str | PathLike[str]) -> Path:
    """Return the file behind a shipped name or a path."""
    if model in shipped_models():
        return SHIPPED / f"{model}.safetensors"
    if not Path(model).is_file():
        names = ", ".join(shipped_models())
        raise ModelError(f"{model} is neither a model file nor a shipped model ({names})")
    return Path(model)


def load_model(model: str | PathLike[str]) -> Model:
    """Read and check a model, given its shipped name or its file."""
    return read_model(model_path(model), _model_class)


def _model_class(method: str) -> type[Model]:
    if method not in METHODS:
        raise ValueError(f"its method, {method!r}, is unknown")
    module, _, name = METHODS[method].rpartition(".")
    return getattr(import_module(module), name)
