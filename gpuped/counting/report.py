"""`report.html`: one page with no script, which needs nothing from elsewhere."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gpuped.counting.charts import Timeline
from gpuped.counting.clock import lasting
from gpuped.counting.counter import Counter
from gpuped.counting.overview import PAUSE
from gpuped.counting.pictures import arrow, colour_of, heat_png, in_label_at, name_at
from gpuped.counting.places import Place
from gpuped.counting.survey import Survey
from gpuped.counting.totals import Interval
from gpuped.io.text import counted, printable

OPEN_STRETCHES = 20  # a longer list starts folded away


def page(sections: Iterable[str]) -> Iterator[str]:
    """Yield the text of the page, given each source's section."""
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    head, foot = template.split("<!-- sections -->")
    yield head
    yield from sections
    yield foot


def section(source: str, survey: Survey, backdrop: bytes | None) -> str:
    """Return what the page says of one source. `backdrop` is a JPEG picture of it."""
    if not survey.counter:
        return f"<section><h2>{_text(source)}</h2><p><b>Not watched</b>: no frame.</p></section>"
    overview, places = survey.overview, survey.counter.places
    timeline = Timeline(overview.bars(), overview.began, overview.totals.time, survey.clock)
    whole = Interval(timeline.start, timeline.end)
    for interval in (overview.totals.blank(0, 0), *timeline.bars):
        whole.add(interval)
    lost = whole.end - whole.start - whole.watched
    watched = f"Watched for {lasting(whole.watched)}"
    watched += f", and <b>not watched for {lasting(lost)}</b>" if lost > 0.05 else ""
    each = lasting(overview.totals.every)
    return f"""<section>
<h2>{_text(source)}</h2>
<p>{timeline.span(whole.start, whole.end)}. {watched}.</p>
{_summary(places, whole)}
{_pictures(source, survey.counter, backdrop)}
{"".join(_chart(index, place, timeline, each) for index, place in enumerate(places))}
{_presence(overview.stretches, overview.pause, timeline)}
</section>
"""


def _summary(places: Sequence[Place], whole: Interval) -> str:
    lines, zones = [], []
    for index, place in enumerate(places):
        tally, name = whole.tallies[place.name], _name(index, place)
        if place.is_zone:
            mean = f"{tally.person_seconds / whole.watched:.2f}" if whole.watched else "–"
            dwell = lasting(tally.dwell / tally.outward) if tally.outward else "–"
            zones.append([name, f"{tally.inward:,}", mean, f"{tally.peak:,}", dwell])
        else:
            counts = tally.inward, tally.outward, tally.inward + tally.outward
            lines.append([name, *(f"{count:,}" for count in counts)])
    zone_columns = ["Zone", "Visits", "Mean occupancy", "Peak", "Mean dwell"]
    tables = _table(["Line", "In", "Out", "Both ways"], lines) + _table(zone_columns, zones)
    return f'<div class="pair">{tables}</div>'


def _pictures(source: str, counter: Counter, backdrop: bytes | None) -> str:
    height, width = counter.size
    key = hashlib.sha256(source.encode(errors="backslashreplace")).hexdigest()[:12]
    svg = f'<svg class="scene" viewBox="0 0 {width} {height}" role="img">'
    picture = _image(backdrop, "jpeg", width, height, f'id="scene-{key}"') if backdrop else ""
    heat = counter.heat
    paths = _image(heat_png(heat), "png", heat.shape[1] * height / heat.shape[0], height)
    unit = max(height, width) / 520
    places = "".join(
        _place(place, colour_of(index), unit, width) for index, place in enumerate(counter.places)
    )
    return f"""<div class="pair">
<figure>{svg}{picture}{places}</svg>
<figcaption>The scene and its places. People are counted at their feet.</figcaption></figure>
<figure>{svg}<use href="#scene-{key}" class="dimmed"/>{paths}</svg>
<figcaption>Where feet have been: less time <i class="scale"></i> more</figcaption></figure>
</div>"""


def _image(data: bytes, kind: str, width: float, height: float, more: str = "") -> str:
    return (
        f'<image {more} width="{width:g}" height="{height:g}" preserveAspectRatio="none" '
        f'href="data:image/{kind};base64,{base64.b64encode(data).decode()}"/>'
    )


def _place(place: Place, colour: str, unit: float, width: int) -> str:
    def words(text: str, at: tuple[float, ...], anchor: str) -> str:
        return f'<text x="{at[0]:.1f}" y="{at[1]:.1f}" text-anchor="{anchor}">{_text(text)}</text>'

    points = _points(np.array(place.points))
    marks = f'<{"polygon" if place.is_zone else "polyline"} class="place" points="{points}"/>'
    if not place.is_zone:
        outline = arrow(place, 44 * unit)
        marks += f'<polygon class="arrow" points="{_points(outline)}"/>'
        marks += words("in", tuple(in_label_at(outline)), "middle")
    x, y = name_at(place)
    at_right = x > 0.75 * width
    x = max(min(x, width), 0) + (-6 if at_right else 6) * unit
    marks += words(place.name, (x, max(y - 11 * unit, 13 * unit)), "end" if at_right else "start")
    return f'<g color="{colour}" font-size="{15 * unit:.1f}">{marks}</g>'


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())


def _chart(index: int, place: Place, timeline: Timeline, each: str) -> str:
    if place.is_zone:
        what, kinds, chart = "People inside", ("mean", "peak"), timeline.occupancy(place.name)
    else:
        what, kinds, chart = "Crossings", ("in", "out"), timeline.crossings(place.name)
    key = "".join(f'<i class="{kind}"></i>{kind}' for kind in kinds)
    if timeline.has_gaps:
        key += '<i class="blank"></i>not watched'
    return f"<h3>{_name(index, place)} <small>{what}, for each {each}{key}</small></h3>{chart}\n"


def _presence(stretches: Sequence[Sequence[float]], pause: float, timeline: Timeline) -> str:
    if not stretches:
        return "<h3>Anyone in view</h3><p>Nobody was seen.</p>"
    rows = [
        [timeline.shown(start), timeline.shown(end), lasting(end - start), f"{most:g}"]
        for start, end, most in stretches
    ]
    joined = f", with pauses under {lasting(pause)} joined" if pause > PAUSE else ""
    return f"""<h3>Anyone in view</h3>{timeline.presence(stretches)}
<details{" open" if len(rows) <= OPEN_STRETCHES else ""}>
<summary>{counted(len(rows), "stretch", "stretches")}{joined}</summary>
{_table(["From", "To", "Length", "Most at once"], rows)}</details>"""


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _name(index: int, place: Place) -> str:
    return f'<i class="swatch" style="background:{colour_of(index)}"></i>{_text(place.name)}'


def _text(users: str) -> str:
    """All that users wrote goes through here."""
    return html.escape(printable(users))
