"""Model files: a dataclass as safetensors arrays plus JSON metadata.

Nested fields get dotted names. Arrays become tensors, and all other values go in "settings".
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_origin, get_type_hints

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gpuped.errors import ModelError
from gpuped.io.atomic import atomic_path

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 30

Stored = TypeVar("Stored")


def write_model(model: Any, path: Path) -> None:
    """Save a model atomically. Equal models give equal bytes."""
    values = dict(_flatten(model))
    arrays = {k: np.ascontiguousarray(v) for k, v in values.items() if isinstance(v, np.ndarray)}
    settings = {name: value for name, value in values.items() if name not in arrays}
    header = {"format_version": FORMAT_VERSION, "method": model.method, "settings": settings}
    header["sha256"] = _digest(header, arrays)
    with atomic_path(path) as draft:
        draft.write_bytes(save(arrays, {"gpuped": json.dumps(header, sort_keys=True)}))


def read_model(path: Path, class_of: Callable[[str], type[Stored]]) -> Stored:
    """Load a model; `class_of` gives the dataclass for a method's name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
        with safe_open(path, "numpy") as file:
            if "gpuped" not in (file.metadata() or {}):
                raise ValueError("it is a safetensors file from another program")
            header = json.loads(file.metadata()["gpuped"])
            if header["format_version"] != FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {header['format_version']}, and this release reads "
                    f"version {FORMAT_VERSION}; upgrade gpuped"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256") != _digest(header, arrays):
            raise ValueError("it is damaged (its checksum does not match)")
        return _rebuild(class_of(header["method"]), header["settings"] | arrays)
    except SafetensorError as error:
        reason = f"it is damaged, or not a safetensors file ({error})"
    except KeyError as error:
        reason = f"it lacks {error}"
    except (OSError, TypeError, ValueError) as error:
        reason = str(error)
    raise ModelError(f"cannot load {path} as a gpuped model: {reason}")


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if dataclasses.is_dataclass(value):
            yield from _flatten(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def _rebuild(kind: Any, values: dict[str, Any], prefix: str = "") -> Any:
    fields = {}
    hints = get_type_hints(kind)
    for field in dataclasses.fields(kind):
        name, hint = prefix + field.name, hints[field.name]
        if dataclasses.is_dataclass(hint):
            fields[field.name] = _rebuild(hint, values, f"{name}.")
            continue
        value = tuple(values[name]) if get_origin(hint) is tuple else values[name]
        if not isinstance(value, (int, float) if hint is float else get_origin(hint) or hint):
            raise TypeError(f"{name} has the wrong type")
        fields[field.name] = value
    return kind(**fields)


def _digest(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
