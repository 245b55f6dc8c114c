"""A look at the footage before counting: to check the places against it, and to show them on it."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from gpuped.counting.pictures import as_backdrop, preview
from gpuped.counting.places import Place, fit_places
from gpuped.counting.survey import Survey
from gpuped.errors import InputError
from gpuped.io.frames import Size
from gpuped.io.images import as_rgb, image_size
from gpuped.io.sources import Source
from gpuped.io.video import Decoder
from gpuped.tracking.footage import Footage
from gpuped.tracking.saved import first_frame

BLANK = 96  # the grey of a scene whose video has gone


def check_places(places: Sequence[Place], sources: Sequence[Source], footage: Footage) -> None:
    """Refuse places that do not fit some file. A stream's are checked at its first frame."""
    for source in sources if places else ():
        if source.problem or source.is_stream:
            continue
        if footage.saved:
            size = footage.saved.size_of(source)
        elif not source.is_video:
            size = image_size(source.name)
        elif frame := first_frame(source.name):
            size = frame.size
        else:
            continue  # the job will say why
        check_size(places, size, source)


def check_size(places: Sequence[Place], size: Size, source: Source) -> None:
    try:
        fit_places(places, size)
    except InputError as error:
        raise InputError(f"{source.shown}: {error}") from None


def preview_of(source: Source, places: Sequence[Place], footage: Footage) -> np.ndarray:
    """Return a source's first frame, with a grid and the places on it."""
    if footage.saved:
        frame, size = first_frame(source.name), footage.saved.size_of(source)
        is_there = frame and frame.size == size
        pixels = frame.pixels if frame and is_there else np.full((*size, 3), BLANK, np.uint8)
    elif source.is_video:
        with closing(iter(Decoder(source.name, timeout=footage.job.timeout))) as frames:
            pixels = next(frames).pixels
    else:
        pixels = as_rgb(source.name)
    return preview(pixels, fit_places(places, pixels.shape[:2]) if places else ())


def backdrop_of(name: str, survey: Survey) -> bytes | None:
    """Return the report's picture of a video that was counted, if the file is here."""
    frame = first_frame(name) if survey.counter else None
    if frame and survey.counter and frame.size == survey.counter.size:
        return as_backdrop(frame.pixels)
    return None
