"""Users' arrays on their way into and out of a stage."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def public(stage: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a stage take users' arrays, with any strides."""

    def adopt(value: Any) -> Any:
        return np.require(value, requirements="CAWE") if isinstance(value, np.ndarray) else value

    @wraps(stage)
    def call(*args: Any, **kwargs: Any) -> Any:
        return stage(*map(adopt, args), **{name: adopt(value) for name, value in kwargs.items()})

    return call
