"""Mistakes in a site's file, and changes to it. PyYAML's own loader is the oracle."""

import random
import re

import pytest
import yaml

from gpuped.errors import InputError
from gpuped.site.file import PlaceEdit, SiteFile

SECRET = "hunter2"
HEAD = "output: counts\ncameras:\n  door:\n    source: rtsp://127.0.0.1/main\n"
LINE, ZONE = [(10, 20), (10, 200)], [(10, 10), (90, 10), (50, 80)]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", SECRET)
    monkeypatch.setenv("X", "55")

    def open_file(text):
        (tmp_path / "site.yaml").write_bytes(text.encode())
        return SiteFile(tmp_path / "site.yaml")

    return open_file


def edit(file, old, **place):
    document, places = file.edited("door", old, PlaceEdit(**place) if place else None)
    file.save(document)
    return places


def test_values_are_read_as_users_type_them(opened, tmp_path):
    (tmp_path / "yard.mp4").touch()
    settings = opened(
        "\ufeffoutput: counts/\r\nsnapshots: 7d\r\nwebhook:\r\ncameras:\r\n"
        "  no: &shared\r\n"
        "    source: rtsp://viewer:${PASSWORD}@127.0.0.1/main\r\n"
        "    lines: {1: [384, 0, 384, 576], b: '1,2, 30,40', c: [[1, 2], [30, 40]]}\r\n"
        "  yard:\r\n"
        "    <<: *shared\r\n"
        "\xa0 \xa0 source:\xa0yard.mp4\r\n"
        "    zones: {queue: {points: [5, 5, 70, 9, 68, 36], max_dwell: 2min}}\r\n"
        "    ignore: [0, 0, 20, 0, 0, 9]\r\n"
        "mqtt: {host: 127.0.0.1, username: 0123, password: ${PASSWORD}, discovery: off}"
    ).settings
    door, yard = settings.cameras["no"], settings.cameras["yard"]
    assert door.source.get_secret_value() == f"rtsp://viewer:{SECRET}@127.0.0.1/main"
    assert yard.source.get_secret_value() == str(tmp_path / "yard.mp4")
    assert door.lines["b"].points == door.lines["c"].points == ((1, 2), (30, 40))
    assert [place.name for place in yard.counted()] == ["1", "b", "c", "queue"]
    assert yard.ignored()[0].points == (0, 0, 20, 0, 0, 9)
    assert (yard.zones["queue"].max_dwell, settings.snapshots) == (120, 7 * 86_400)
    assert (settings.output, settings.webhook) == (tmp_path / "counts", None)
    assert (settings.mqtt.username, settings.mqtt.discovery) == ("0123", None)
    assert settings.mqtt.password.get_secret_value() == SECRET
    assert SECRET not in repr(settings)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("    line: {a: [1, 2, 3, 4]}", "line 5: cameras.door.line: .* did you mean lines"),
        ("    lines:\n      a: [1, 2, 3]", "line 6: cameras.door.lines.a: .* pairs of numbers"),
        ("    lines:\n      a: places.json", "line 6: cameras.door.lines.a: .* as numbers"),
        ("    lines:\n      a:", "line 6: cameras.door.lines.a.points: it is missing"),
        ("    zones: {a: [0, 0, 9, 9, 9, 0, 0, 9]}", "line 5: .* crosses itself"),
        ("    lines: {a: {points: [1, 2, 3, 4], max_dwell: 5}}", "only a zone has limits"),
        (
            "    lines: {a: [1, 2, 3, 4]}\n    zones: {a: [0, 0, 9, 0, 9, 9]}",
            "line 6: .* that name",
        ),
        ("    threshold: 7", "line 5: cameras.door.threshold: it should be less"),
        ("    model: door.safetensors", "line 5: cameras.door.model: there is no such file"),
        ("  door:\n    source: x", "line 5: cameras.door: it is given twice"),
        ("  yard: rtsp://a:hunter2@127.0.0.1/", "line 5: cameras.yard: it needs keys.*source"),
        ("  yard:\n    fps: 5", "line 5: cameras.yard.source: it is missing"),
        ("  yard:\n    source: rtps://a:hunter2@127.0.0.1/", "line 6: .* neither a stream's URL"),
        ("  yard:\n    source: ${UNSET}", "line 6: .* the variable UNSET is not set"),
        ("  yard:\n    source: ${A:-hunter2}", "line 6: .* write a variable as"),
        ("  yard:\n\tsource: x", "line 6: it is not YAML: it has a tab"),
        ("mqtt: {host: mqtt://a:hunter2@127.0.0.1}", "line 5: mqtt.host: it should be a bare name"),
        ("mqtt: {host: 127.0.0.1, password:hunter2}", "line 5: mqtt: put a space"),
        ("mqtt: {host: 127.0.0.1, password: hunter2}", "mqtt.password: it needs a username"),
        ("mqtt: {host: 127.0.0.1, password: *hunter2}", "line 5: put quotes"),
        ("mqtt:\n  password: &hunter2", "line 6: put quotes"),
        ("mqtt:\n  password: !hunter2 x", "line 6: put quotes"),
        ("mqtt: {host: 127.0.0.1, topic: a/#}", "mqtt.topic: it should be a bare name"),
        ("webhook: ftp://a:hunter2@127.0.0.1/", "line 5: webhook: it should be a URL"),
        ("webhook: http://127.0.0.1:99999/", "line 5: webhook: it should be a URL"),
        ("webhook: http://127.0..1/", "line 5: webhook: it should be a URL"),
        ("token: hunter2", "line 5: token: it needs 16 characters"),
        ("hosts: [localhost]", "line 5: hosts: .* needs a token"),
        ("snapshots: yes", "line 5: snapshots: .* as in"),
        ("timezone: Berlin", "line 5: timezone: .* Europe/Berlin"),
        ("    fps: fast\nsnapshots: often", "line 5: cameras.door.fps: .*; line 6: snapshots: "),
        ("a: &a [*a]", "holds itself"),
        ("a: " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_reported_with_its_key_and_line_and_no_secret(opened, more, message):
    with pytest.raises(InputError, match=message) as caught:
        opened(HEAD + more)
    assert SECRET not in str(caught.value)


def test_an_empty_file_and_one_that_unfolds_for_ever_are_refused(opened):
    with pytest.raises(InputError, match="line 1: it needs keys"):
        opened("# nothing yet\n")
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(9))
    with pytest.raises(InputError, match="too many values"):
        opened("a0: &a0 [x]\n" + levels)


def test_changes_touch_only_their_own_text(opened):
    file = opened(
        HEAD + "    lines:  # two doors\n"
        "      front: [1, 2, 30, 40]   # by the till\n"
        "      back: [${X}, 2, 30, 40]\n"
        "    zones:\n"
        "      queue:\n"
        "        points:\n"
        "          - [0, 0]  # the corner\n"
        "          - [9, 0]\n"
        "          - [9, 9]\n"
        "        max_dwell: 2min\n"
        "\n# the end\n"
    )
    file.path.chmod(0o640)
    edit(file, "front", kind="line", name="main: #1", points=[(1, 2), (30, 40)])
    edit(file, "back", kind="line", name="back", points=LINE)
    edit(file, "queue", kind="zone", name="queue", points=ZONE, max_dwell=120, max_occupancy=4)
    edit(file, None, kind="ignore", name="poster", points=ZONE)
    assert file.path.read_text() == (
        HEAD + "    lines:  # two doors\n"
        '      "main: #1": [1, 2, 30, 40]   # by the till\n'
        "      # was [${X}, 2, 30, 40]\n"
        "      back: [10, 20, 10, 200]\n"
        "    zones:\n"
        "      queue:\n"
        "        # the corner\n"
        "        points: [10, 10, 90, 10, 50, 80]\n"
        "        max_dwell: 2min\n"
        "        max_occupancy: 4\n"
        "    ignore:\n"
        "      poster: [10, 10, 90, 10, 50, 80]\n"
        "\n# the end\n"
    )
    assert file.path.stat().st_mode & 0o777 == 0o640


LAYOUTS = {
    "bare": "# c1\n" + HEAD.replace("//", "//a:${PASSWORD}@").rstrip(),
    "flow": "{output: counts, # c1\n cameras: {door: {source: 'rtsp://a:${PASSWORD}@127.0.0.1/#',"
    " lines: {a: [1, 2, 30, 40], # c2\n  b: [${X}, 2, 30, 40], # c3\n }, zones: {} }}} # c4\n",
    "windows": (
        HEAD + "    lines: # c1\n      a: [1, 2, # c2\n        30, 40] # c3\n      # c4\n"
        "      b:\n      - ${X} # c5\n      - 2\n      - 30\n      - 40 # c6\n"
        "    zones: # c7\n    ignore:\n      - [0, 0, 9, 0, 9, 9] # c8\n  # c9\nsnapshots: 1h\n"
    ).replace("\n", "\r\n"),
    "alias": "output: counts\ncameras:\n  yard: &yard\n    source: rtsp://127.0.0.1/\n"
    "    lines: &lines {a: [1, 2, 30, 40]} # c1\n    zones: {z: [0, 0, 9, 0, 9, 9]}\n"
    "  door:\n    <<: *yard # c2\n    lines: *lines # c3\n",
}
NAMES = ["a", "b", "no", "12", "null", "Tür 1", "x: {y}, #z", '<b>"&', "*", "0x_", "2026-13-45"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_changes_keep_every_comment_and_variable(opened, layout):
    rng, file = random.Random(layout), opened(LAYOUTS[layout])
    outlines = file.settings.cameras["door"].outlines()
    wanted = {name: (kind, one.points, None) for name, (kind, one) in outlines.items()}
    for _ in range(30):
        old = rng.choice([None, None, *wanted])
        kind = wanted.pop(old)[0] if old else rng.choice(["line", "zone", "ignore"])
        free = [name for name in NAMES if name not in wanted]
        if not free:
            continue
        if old and rng.random() < 0.5:
            edit(file, old)
        else:
            name, shift = rng.choice(free), rng.randrange(2)
            points = tuple((x + shift, y) for x, y in (LINE if kind == "line" else ZONE))
            most = rng.choice([None, 0, 3]) if kind == "zone" else None
            edit(file, old, kind=kind, name=name, points=points, max_occupancy=most)
            wanted[name] = kind, points, most
        outlines = SiteFile(file.path).settings.cameras["door"].outlines()
        assert wanted == {
            name: (kind, one.points, one.max_occupancy) for name, (kind, one) in outlines.items()
        }
    text = file.path.read_bytes().decode()
    assert [one for one in re.findall(r"# c\d|\$\{\w+\}", LAYOUTS[layout]) if one not in text] == []
    assert SECRET not in text
    assert text.count("\r\n") == text.count("\n") * (layout == "windows")
    door = yaml.safe_load(text.replace("${X}", "55"))["cameras"]["door"]
    assert {name for name in wanted if wanted[name][0] == "line"} == set(door.get("lines") or ())


def test_a_change_that_would_reach_another_camera_is_refused(opened):
    file = opened(HEAD + "    lines: &l {a: [1, 2, 3, 4]}\n  yard: {source: /dev/null, lines: *l}")
    with pytest.raises(InputError, match="shared by an anchor"):
        edit(file, "a")


def test_a_users_own_change_survives_the_pages(opened):
    file = opened(HEAD)
    file.path.write_text(HEAD + "    lines: {mine: [1, 2, 3, 4]}\nsnapshots: 1h\n")
    assert list(edit(file, None, kind="line", name="new", points=LINE).lines) == ["mine", "new"]
    assert SiteFile(file.path).settings.snapshots == 3600
    with pytest.raises(InputError, match="already a place named 'mine'"):
        edit(file, "new", kind="line", name="mine", points=LINE)
