"""The report and the CSV files for a range of days."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from gpuped.counting import report, tables
from gpuped.counting.clock import read_interval
from gpuped.counting.history import History
from gpuped.counting.store import Store

DAYS_AT_ONCE = 31  # of one camera, that a CSV file holds in memory

Day = Annotated[date, Field(ge=date(1971, 1, 1), le=date(2200, 1, 1))]


class Days(BaseModel):
    """What a viewer asks for. The last day is included, and no camera means all."""

    first: Day = Field(alias="from")
    last: Day = Field(alias="to")
    camera: str = ""
    every: Literal["1min", "15min", "1h", "1d"] = "1h"

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError("the last day is before the first")
        return self

    def report(self, store: Store) -> str:
        histories = [_history(store, name, self.first, self.last) for name in self._cameras(store)]
        return report.page(histories, read_interval(self.every))

    def events(self, store: Store) -> Iterator[str]:
        yield tables.EVENTS_HEADER
        for part in self._parts(store):
            yield tables.events_csv([part]).removeprefix(tables.EVENTS_HEADER)

    def totals(self, store: Store) -> Iterator[str]:
        yield tables.TOTALS_HEADER
        for part in self._parts(store):
            text = tables.totals_csv([part], read_interval(self.every))
            yield text.removeprefix(tables.TOTALS_HEADER)

    def _cameras(self, store: Store) -> list[str]:
        """Those that have left the site's file are among them, but not footage with no date."""
        names = [name for name in store.cameras() if self.camera in ("", name)]
        return [name for name in names if store.clock(name).zone]

    def _parts(self, store: Store) -> Iterator[History]:
        for name in self._cameras(store):
            for skipped in range(0, (self.last - self.first).days + 1, DAYS_AT_ONCE):
                first = self.first + timedelta(skipped)
                last = min(first + timedelta(DAYS_AT_ONCE - 1), self.last)
                yield _history(store, name, first, last)


def _history(store: Store, camera: str, first: date, last: date) -> History:
    clock = store.clock(camera)
    return store.history(camera, clock.day(first)[0], clock.day(last)[1])
