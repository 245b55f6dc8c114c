"""What to tell someone whose CuPy is missing, broken, or for the wrong CUDA.

Every CuPy wheel fills the same folder, so installing a second one over the first breaks both.
"""

EXTRAS = {"cupy-cuda13x": "cuda13", "cupy-cuda12x": "cuda12"}
OTHER_WHEELS = ("cupy", "cupy-cuda11x")


def installed_wheels() -> list[str]:
    from importlib import metadata

    return [name for name in (*EXTRAS, *OTHER_WHEELS) if any(metadata.distributions(name=name))]


def install_advice(extra: str | None = None) -> str:
    """Return the commands that leave one sound CuPy: `extra`'s, or else the kind that is there."""
    wheels = installed_wheels()
    if extra is None and len(wheels) == 1:
        extra = EXTRAS.get(wheels[0])
    install = f'pip install "gpuped[{extra or "cuda13"}]"'
    if extra is None:
        install += ' (or "gpuped[cuda12]" if nvidia-smi shows CUDA 12)'
    if wheels:
        return f"run pip uninstall {' '.join(wheels)}, and then {install}"
    return f"run {install}"
