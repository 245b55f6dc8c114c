"""A batch that a detector has taken, and its results."""

from collections.abc import Callable

from gpuped.detections import Detections


class Pending:
    """A batch on its way through a detector, from `Detector.submit`. It may be dropped unread."""

    def __init__(self, finish: Callable[[], list[Detections]]) -> None:
        self._finish: Callable[[], list[Detections]] | None = finish
        self._found: list[Detections] = []

    def result(self) -> list[Detections]:
        """Wait, and return each image's `Detections`. The images may then be changed."""
        if finish := self._finish:
            self._found = finish()
            self._finish = None  # which held the images
        return self._found
