"""Model files: a dataclass as safetensors arrays plus JSON metadata.

Nested fields get dotted names. Arrays become tensors, and all other values go in "settings". A
tuple of dataclasses is stored as its length, and then each member under its index. A field that
the file lacks takes its default, so only a change of meaning or of name needs a migration.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gpuped.atomic import atomic_path
from gpuped.errors import ModelError
from gpuped.io.migrations import MIGRATIONS

FORMAT_VERSION = len(MIGRATIONS) + 1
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
            version = header["format_version"]
            if version not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"it has format version {version}, and this release reads up to "
                    f"version {FORMAT_VERSION}; upgrade gpuped"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256") != _digest(header, arrays):
            raise ValueError("it is damaged (its checksum does not match)")
        values = header["settings"] | arrays
        for older in range(version, FORMAT_VERSION):
            values = MIGRATIONS[older](header["method"], values)
        return _rebuild(class_of(header["method"]), values)
    except SafetensorError as error:
        reason = f"it is damaged, or not a safetensors file ({error})"
    except KeyError as error:
        reason = f"it lacks {error}"
    except (OSError, TypeError, ValueError) as error:
        reason = str(error)
    raise ModelError(f"cannot load {path} as a gpuped model: {reason}")


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in dataclasses.fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        if dataclasses.is_dataclass(value):
            yield from _flatten(value, f"{name}.")
        elif isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0]):
            yield name, len(value)
            for index, member in enumerate(value):
                yield from _flatten(member, f"{name}.{index}.")
        else:
            yield name, value


def _rebuild(kind: Any, values: dict[str, Any], prefix: str = "") -> Any:
    fields = {}
    hints = get_type_hints(kind)
    for field in dataclasses.fields(kind):
        name = prefix + field.name
        is_required = field.default is field.default_factory is dataclasses.MISSING
        if is_required or _is_stored(name, values):
            fields[field.name] = _field(hints[field.name], values, name)
    return kind(**fields)


def _is_stored(name: str, values: dict[str, Any]) -> bool:
    return name in values or any(key.startswith(f"{name}.") for key in values)


def _field(hint: Any, values: dict[str, Any], name: str) -> Any:
    if get_origin(hint) is UnionType:
        if name in values and values[name] is None:
            return None
        hint, *others = (kind for kind in get_args(hint) if kind is not NoneType)
        for other in others:  # dataclasses, which are told apart by their first fields
            if _is_stored(f"{name}.{dataclasses.fields(other)[0].name}", values):
                hint = other
    if dataclasses.is_dataclass(hint):
        return _rebuild(hint, values, f"{name}.")
    value = values[name]
    if get_origin(hint) is tuple:
        member = get_args(hint)[0]
        if dataclasses.is_dataclass(member):
            return tuple(_rebuild(member, values, f"{name}.{at}.") for at in range(value or 0))
        value = tuple(value)
    if not isinstance(value, (int, float) if hint is float else get_origin(hint) or hint):
        raise TypeError(f"{name} has the wrong type")
    return value


def _digest(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
