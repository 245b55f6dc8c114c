"""Made-up people for the tests of tracking and counting: 40×100 boxes in a 640×480 frame."""

import numpy as np

from gpuped import Detections
from gpuped.io.formats import Record
from gpuped.tracking.appearance import describe_rgb

SIZE = HEIGHT, WIDTH = 480, 640
RED, BLUE = (200, 30, 30), (30, 30, 200)


def walk(*stops, hidden=(0, 0), confidence=0.9):
    """Return a function from a time to (x, y, confidence) or None. A stop is a time, x and y."""
    times, xs, ys = np.array(stops, float).T

    def at(time):
        if times[0] <= time <= times[-1] and not hidden[0] < time < hidden[1]:
            sure = confidence(time) if callable(confidence) else confidence
            return np.interp(time, times, xs), np.interp(time, times, ys), sure
        return None

    return at


def film(people, times, colours=None, ids=False, jitter=0.0):
    """Return a record for each time. With `ids`, people are numbered from 1 in their order."""
    random, records = np.random.default_rng(0), []
    for frame, time in enumerate(map(float, times)):
        seen = [(index, *at) for index, person in enumerate(people) if (at := person(time))]
        who, x, y, confidence = np.array(seen).reshape(-1, 4).T
        xyxy = np.column_stack([x - 20, y - 100, x + 20, y]) + random.normal(0, jitter, (len(x), 4))
        who = who.astype(np.int64)
        found = Detections(
            xyxy.astype("f4"), confidence.astype("f4"), None, who + 1 if ids else None
        )
        appearances = None if colours is None else _appearances(colours)[who]
        records.append(Record(WIDTH, HEIGHT, found, frame, time, appearances))
    return records


def seconds(length, rate=10):
    return np.arange(round(length * rate)) / rate


def _appearances(colours):
    patches = (np.full((8, 8, 3), colour, np.uint8) for colour in colours)
    return np.vstack([describe_rgb(patch, np.array([[0, 0, 8, 8]])) for patch in patches])
