"""What thermal cameras put into a frame besides the scene. Each flaw changes a uint16 image."""

import numpy as np


def _put(where, values):
    def flaw(image):
        place = image[where]
        noise = np.random.default_rng(0).random(place.shape)
        place[...] = values[0] + noise * (values[-1] - values[0])
        return image

    return flaw


SPOT = np.s_[:8, :8]
FLAWS = {
    "two rows of zeros": _put(np.s_[-2:], [0]),
    "a border of zeros": _put(np.s_[:, :12], [0]),
    "a dead column": _put(np.s_[:, 3], [1]),
    "rows of telemetry": _put(np.s_[:2], [0, 65535]),
    "a saturated spot": _put(SPOT, [65535]),
    "a spot that saturates 14 bits": _put(SPOT, [16383]),
    "a saturated wall": _put(np.s_[:, :12], [16383]),
    "a fire": _put(SPOT, [20000, 40000]),
    "zeros and a fire": lambda image: _put(SPOT, [20000, 40000])(_put(np.s_[-2:], [0])(image)),
}
