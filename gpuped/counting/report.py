"""`report.html`: one page with no script, which needs nothing from elsewhere."""

import base64
import hashlib
import html
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from gpuped.counting.charts import Charts
from gpuped.counting.clock import DAY, HOUR, lasting
from gpuped.counting.counter import HEAT_ROWS
from gpuped.counting.history import History, Totals
from gpuped.counting.pictures import arrow, colour_of, heat_png, in_label_at, name_at
from gpuped.counting.places import Place
from gpuped.counting.spans import BLACK, FROZEN, PRESENCE
from gpuped.io.text import counted, printable

MOST_UNTIMED = 6  # recordings with no clock time; more than these share a section
OPEN_ROWS = 35  # a longer table starts folded away
MOST_ROWS = 3000  # the latest so many are shown
MOST_STRETCHES = 200  # in which anyone was in view, likewise
MOST_DAYS = 62  # whose hours are shown, likewise
MOST_NOTES = 10
SHADES = 5


def page(histories: Sequence[History], every: float, problems: Iterable[str] = ()) -> str:
    """Return the report. `problems` are those of files that could not be read at all."""
    untimed = [history for history in histories if not history.clock.zone]
    untimed = untimed if len(untimed) > MOST_UNTIMED else []
    sections = [section(one, every) for one in histories if one.clock.zone or not untimed]
    notes = _notes([f"Not watched: {problem}" for problem in problems])
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    return template.replace("<!-- sections -->", "".join([notes, *sections, _clips(untimed)]))


def section(history: History, every: float) -> str:
    """Return what the page says of one camera."""
    heading, notes = f"<h2>{_text(history.name)}</h2>", _notes(warnings(history) + history.problems)
    if not len(history.watched):
        return f"<section>{heading}<p><b>Not watched</b>.</p>{notes}</section>"
    clock, charts = history.clock, Charts(history, every)
    start, end = history.covered[0, 0] / 1000, history.covered[-1, 1] / 1000
    watched = _length(history.watched)
    lost = end - start - watched
    said = f"Watched for {lasting(watched)}"
    said += f", and <b>not watched for {lasting(lost)}</b>" if lost > 0.05 else ""
    zone = f", {_text(clock.zone)} time" if clock.zone else ""
    return f"""<section>
{heading}
<p>{clock.shown(start)} to {clock.shown(end)}{zone}. {said}.</p>
{notes}{_summary(history)}
{_pictures(history)}
{_intervals(history, DAY) if clock.zone else ""}
{"".join(_charts(history, place, charts) for place in history.places)}
{_intervals(history, every) if every != DAY or not clock.zone else ""}
{_presence(history, charts)}
</section>
"""


def warnings(history: History) -> list[str]:
    """Return what a reader must know before trusting a camera's figures."""
    said = [
        f"This camera is not being read: something passed over {place} {passages:,} times, and "
        f"{missed:,} of those times nobody was found, so its counts cannot be relied on. People "
        "may be too small, or seen from too steeply above."
        for place, (passages, missed) in history.unread_lines().items()
    ]
    for kind in (FROZEN, BLACK):
        if len(spans := history.spans(kind)):
            length, first = lasting(_length(spans)), history.clock.shown(spans[0, 0] / 1000)
            when = "from" if len(spans) == 1 else f"in {len(spans):,} spells, the first at"
            said.append(f"The picture was {kind} for {length}, {when} {first}: not watched.")
    return said


def _length(spans: np.ndarray) -> float:
    return float((spans[:, 1] - spans[:, 0]).sum() / 1000)


def _notes(notes: Sequence[str]) -> str:
    more = [f"And {len(notes) - MOST_NOTES:,} more."] * (len(notes) > MOST_NOTES)
    return "".join(f'<p class="note">{_text(note)}</p>' for note in [*notes[:MOST_NOTES], *more])


def _summary(history: History) -> str:
    lines, zones = [], []
    for place, tally in history.summary().items():
        if tally.is_zone:
            mean = "–" if tally.mean_occupancy is None else f"{tally.mean_occupancy:.2f}"
            dwell = "–" if tally.mean_dwell is None else lasting(tally.mean_dwell)
            zones.append(
                [_name(history, place), f"{tally.inward:,}", mean, f"{tally.peak or 0:,}", dwell]
            )
        else:
            counts = tally.inward, tally.outward, tally.inward + tally.outward, tally.inside
            lines.append([_name(history, place), *(f"{count:,}" for count in counts)])
    line_columns = ["Line", "In", "Out", "Both ways", "Inside at the end"]
    zone_columns = ["Zone", "Visits", "Mean occupancy", "Peak", "Mean dwell"]
    return f'<div class="pair">{_table(line_columns, lines)}{_table(zone_columns, zones)}</div>'


def _clips(histories: Sequence[History]) -> str:
    """Return one section for many recordings that have no clock time."""
    if not histories:
        return ""
    summaries = [history.summary() for history in histories]
    places = list(dict.fromkeys(place for summary in summaries for place in summary))
    counts = np.array(
        [
            [
                count
                for place in places
                for count in (summary[place][2:4] if place in summary else (0, 0))
            ]
            for summary in summaries
        ],
        int,
    )
    names = ["<b>All</b>", *(_text(history.name) for history in histories)]
    lengths = [_length(history.watched) for history in histories]
    rows = [
        [name, lasting(length), *(f"{count:,}" for count in row)]
        for name, length, row in zip(
            names, [sum(lengths), *lengths], [counts.sum(0), *counts], strict=True
        )
    ]
    columns = [f"{_text(place)}: {way}" for place in places for way in ("in", "out")]
    notes = [f"{one.name}: {note}" for one in histories for note in warnings(one)]
    return f"""<section><h2>{len(histories):,} recordings with no clock time</h2>
<p>Each was counted on its own. If they follow each other, count them with one --start.</p>
{_notes(notes + [problem for one in histories for problem in one.problems])}
{_pictures(histories[0])}{_table(["Recording", "Watched", *columns], rows)}</section>"""


def _intervals(history: History, every: float) -> str:
    """Return a table with a row for each interval that was watched."""
    edges, is_daily = history.edges(every), every == DAY and history.clock.zone
    watched = np.zeros(len(edges) - 1)
    headings, columns = [], []
    for place, is_zone in history.places.items():
        totals, name = history.totals(place, edges), _text(place)
        watched = np.maximum(watched, totals.watched)
        ways = (
            {"visits": totals.inward} if is_zone else {"in": totals.inward, "out": totals.outward}
        )
        for way, counts in (ways | {"most inside": totals.peak}).items():
            headings.append(f"{name}: {way}")
            columns.append((counts, totals.watched))
    listed = np.arange(len(watched)) if is_daily else watched.nonzero()[0]
    most = MOST_ROWS * 5 // max(len(columns), 5)
    shown = listed[-most:]

    def start(index: int) -> str:
        moment = history.clock.moment(edges[index] / 1000)
        return f"{moment:%a %Y-%m-%d}" if is_daily else history.clock.shown(edges[index] / 1000)

    rows = [
        [
            start(index),
            lasting(watched[index] / 1000),
            *(f"{counts[index]:,}" if seen[index] else "–" for counts, seen in columns),
        ]
        for index in shown.tolist()
    ]
    table = _table(["Day" if is_daily else "From", "Watched", *headings], rows)
    said = counted(len(listed), "day" if is_daily else "interval")
    if len(listed) > most:
        said += f", of which these are the last {most:,}; totals.csv has all"
    return f"<h3>Each {'day' if is_daily else lasting(every)}</h3>{_folded(said, len(rows), table)}"


def _hours(history: History, place: str) -> str:
    """Return a grid of days by hours, of those who came in. Busier hours are darker."""
    edges = history.edges(HOUR)
    edges = edges[-min(len(edges), MOST_DAYS * 24 + 1) :]
    totals = history.totals(place, np.append(history.covered[0, 0] - HOUR * 1000, edges))
    days: dict[str, dict[int, int]] = {}
    for edge, watched, count in zip(
        edges.tolist(), totals.watched[1:], totals.inward[1:].tolist(), strict=False
    ):
        if watched and isinstance(moment := history.clock.moment(edge / 1000), datetime):
            day = days.setdefault(f"{moment:%a %Y-%m-%d}", {})
            day[moment.hour] = day.get(moment.hour, 0) + count
    if not days:
        return ""
    hours = range(min(map(min, days.values())), max(map(max, days.values())) + 1)
    most = max(1, *(count for day in days.values() for count in day.values()))

    def cell(count: int | None) -> str:
        return (
            "<td>–</td>"
            if count is None
            else f'<td class="s{-(-SHADES * count // most)}">{count}</td>'
        )

    head = "".join(f"<th>{hour:02}</th>" for hour in hours)
    body = "".join(
        f"<tr><td>{name}</td>{''.join(cell(day.get(hour)) for hour in hours)}</tr>"
        for name, day in days.items()
    )
    what = "Visits" if history.places[place] else "In"
    return f"""<h3>{_name(history, place)} <small>{what}, for each hour</small></h3>
<div class="wide"><table class="hours"><tr><th></th>{head}</tr>{body}</table></div>"""


def _pictures(history: History) -> str:
    if not history.size:
        return ""
    height, width = history.size
    key = hashlib.sha256(history.name.encode()).hexdigest()[:12]
    svg = f'<svg class="scene" viewBox="0 0 {width} {height}" role="img">'
    picture = history.picture and _image(
        history.picture, "jpeg", width, height, f'id="scene-{key}"'
    )
    heat = np.frombuffer(history.heat or bytes(4 * HEAT_ROWS), "<f4").reshape(HEAT_ROWS, -1)
    paths = _image(heat_png(heat), "png", heat.shape[1] * height / heat.shape[0], height)
    unit = max(height, width) / 520
    places = "".join(
        _place(
            Place(name, history.places[name], tuple(map(tuple, points))),
            colour_of(index),
            unit,
            width,
        )
        for index, (name, points) in enumerate(history.outlines.items())
        if points
    )
    return f"""<div class="pair">
<figure>{svg}{picture or ""}{places}</svg>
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


def _charts(history: History, place: str, charts: Charts) -> str:
    totals: Totals = history.totals(place, charts.edges)

    def titled(what: str, kinds: Sequence[str], chart: str) -> str:
        key = "".join(f'<i class="{kind}"></i>{kind}' for kind in kinds)
        key += '<i class="blank"></i>not watched' * bool(charts.gaps)
        said = f"{what}, for each {lasting(charts.every)}{key}"
        return f"<h3>{_name(history, place)} <small>{said}</small></h3>{chart}\n"

    hours = _hours(history, place) if history.clock.zone else ""
    if totals.is_zone:
        return hours + titled("People inside", ("mean", "peak"), charts.inside(totals))
    inside = f"People inside (in minus out{' since midnight' * bool(history.clock.zone)})"
    crossings = titled("Crossings", ("in", "out"), charts.crossings(totals))
    return hours + crossings + titled(inside, ("peak",), charts.inside(totals))


def _presence(history: History, charts: Charts) -> str:
    spans, shown = history.spans(PRESENCE), history.clock.shown
    if not len(spans):
        return "" if len(history.events) else "<h3>Anyone in view</h3><p>Nobody was seen.</p>"
    rows = [
        [shown(start / 1000), shown(end / 1000), lasting((end - start) / 1000), f"{most}"]
        for start, end, most, _ in spans[-MOST_STRETCHES:].tolist()
    ]
    said = counted(len(spans), "stretch", "stretches")
    if len(rows) < len(spans):
        said += f", of which these are the last {len(rows)}"
    table = _table(["From", "To", "Length", "Most at once"], rows)
    return f"<h3>Anyone in view</h3>{charts.presence(spans)}{_folded(said, len(rows), table)}"


def _folded(summary: str, rows: int, table: str) -> str:
    is_open = " open" if rows <= OPEN_ROWS else ""
    return (
        f'<details{is_open}><summary>{summary}</summary><div class="wide">{table}</div></details>'
    )


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _name(history: History, place: str) -> str:
    colour = colour_of(list(history.places).index(place))
    return f'<i class="swatch" style="background:{colour}"></i>{_text(place)}'


def _text(users: str) -> str:
    """All that users wrote goes through here."""
    return html.escape(printable(users))
