"""Check that footage comes from one camera that does not move.

Two frames show the same view if enough of their tiles line up, by phase correlation. That goes
by where edges lie and not by their contrast, so day and night agree. A clock or a logo that is
burnt into the picture holds only a tile or two still.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.sparse.csgraph import connected_components

from gpuped.adaptation.footage import Snapshot, evenly
from gpuped.errors import InputError

TILES, SIDE = 4, 48  # a frame is reduced to 4×4 tiles of 48×48 pixels
SLACK = 2  # of those pixels, either way: 1% of the frame
STILL_TILES = 6  # at least
LEAST_PEAK = 0.13  # of a match; unrelated tiles peak at about 0.08
REFERENCES = 8
LEAST_SHARE = 2 / 3  # of the frames must show one view


def steady_frames(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Return the frames that show the camera's usual view, or raise if it has none."""
    spectra = np.array([_spectra(snapshot) for snapshot in snapshots])
    references = evenly(range(len(snapshots)), REFERENCES)
    agrees = np.array([_still_tiles(spectra, spectra[at]) >= STILL_TILES for at in references])
    _, view = connected_components(agrees @ agrees.T)  # through dusk, day is linked to night
    in_view = max((agrees[view == one].any(axis=0) for one in set(view)), key=np.count_nonzero)
    if in_view.mean() < LEAST_SHARE:
        raise InputError(
            f"only {in_view.mean():.0%} of the frames show one view, so the camera moves or there "
            "are several. Give footage from one fixed position; for a moving camera use the "
            "default model, or `gpuped train` on labelled frames"
        )
    return [snapshot for snapshot, is_steady in zip(snapshots, in_view, strict=True) if is_steady]


def _spectra(snapshot: Snapshot) -> np.ndarray:
    """Return the phases of each tile."""
    grey = snapshot.reduced((TILES * SIDE, TILES * SIDE)).mean(axis=2, dtype=np.float32)
    tiles = grey.reshape(TILES, SIDE, TILES, SIDE).swapaxes(1, 2).reshape(-1, SIDE, SIDE)
    window = np.hanning(SIDE).astype(np.float32)
    spectra = fft.rfft2((tiles - tiles.mean(axis=(1, 2), keepdims=True)) * np.outer(window, window))
    return spectra / (np.abs(spectra) + 1)


def _still_tiles(spectra: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Count each frame's tiles that match best in place, even if light and dark are swapped."""
    match = np.abs(fft.irfft2(spectra * reference.conj()))
    near = np.arange(-SLACK, SLACK + 1)
    in_place = match[..., near[:, None], near].max(axis=(2, 3))
    return ((in_place == match.max(axis=(2, 3))) & (in_place > LEAST_PEAK)).sum(axis=1)
