"""Which instructions the twins are compiled for."""

from functools import cache

from numba import config
from numba.core.codegen import get_host_cpu_features


@cache
def has_feature(feature: str) -> bool:
    """Tell whether Numba targets a feature, by LLVM's name. NUMBA_CPU_FEATURES overrides them."""
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    return f"+{feature}" in (get_host_cpu_features() if chosen is None else chosen).split(",")
