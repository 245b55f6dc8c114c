"""The errors that gpuped raises on purpose. Each message is one line that names the cause."""


class GpupedError(Exception):
    """Base of every error below."""


class InputError(GpupedError, ValueError):
    """An image, video, dataset or option cannot be used."""


class LoginError(InputError):
    """A camera has refused a login. Many lock out those who keep trying."""


class ModelError(GpupedError, ValueError):
    """A model is unknown, damaged, or not gpuped's."""


class TrainingError(GpupedError):
    """There is too little to learn from, or what was learned is no gain. Nothing is saved."""


class DeviceError(GpupedError, RuntimeError):
    """A device is unavailable or has failed; no later work on it can be trusted."""


class DeviceMemoryError(DeviceError):
    """The device is out of memory, but still usable."""
