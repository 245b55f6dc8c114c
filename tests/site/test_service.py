"""`gpuped serve` as a user runs it, with its page in Chromium."""

import csv
import io
import shutil
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from bench.loopback.servers import Broker, Receiver, Service, Subscriber, chromium, free_port, until
from gpuped.counting.store import Store
from gpuped.samples import clip_paths

SECRET, TOKEN = "hunter2", "a-token-of-some-length"
MARKUP = '=<img src=x onerror="window.ran=1">/#'
LINE = [[480, 170], [480, 460]]  # people cross it within seconds
FAR = [2000, 0, 2000, 500]
HEAD = "output: counts  # kept\ncameras:\n  street:\n    source: ${CLIP}  # also kept\n"


def serve(folder, text=None, port=0):
    if text:
        shutil.copy(clip_paths()[-1], folder / "clip.mp4")
        (folder / "site.yaml").write_text(text)
    variables = {"CLIP": "clip.mp4", "PASSWORD": SECRET, "TOKEN": TOKEN}
    return Service(folder / "log", folder / "site.yaml", "--device=cpu", port=port, **variables)


def counted(service, name):
    places = {place["name"]: place for place in service.cameras()["street"]["places"]}
    return places[name]["in"] + places[name]["out"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One camera counts, and each of the others has a fault."""
    folder, nobody = tmp_path_factory.mktemp("site"), f"a:${{PASSWORD}}@127.0.0.1:{free_port()}"
    text = f"""{HEAD}    lines: {{'{MARKUP}': {LINE}}}
  down: {{source: "rtsp://{nobody}/main"}}
  wrong: {{source: clip.mp4, fps: 2, lines: {{far: {FAR}, gone: {FAR}}}}}
  tiny: {{source: clip.mp4, min_height: 2}}
  beside: {{source: clip.mp4, fps: 2, ignore: [900, 0, 990, 0, 900, 90]}}
webhook: http://{nobody}/${{PASSWORD}}
token: ${{TOKEN}}
snapshots: 1h
"""
    with serve(folder, text) as service:
        service.client.headers["authorization"] = f"Bearer {TOKEN}"
        until(lambda: counted(service, MARKUP), 300)
        yield service


def everything(site):
    days = "from={0}&to={0}".format(site.client.get("api/site").json()["today"])
    history = [f"history/{name}?{days}" for name in ("report.html", "events.csv", "totals.csv")]
    return ["", "page/page.js", "api/site", "api/events", "health", "metrics", *history]


def test_a_cameras_fault_stops_no_other_and_is_shown(site):
    for name, cause in (("wrong", "outside"), ("tiny", "min_height"), ("beside", "outside")):
        until(lambda name=name: site.cameras()[name]["state"] == "failed")
        assert cause in site.cameras()[name]["problem"]
        until(lambda name=name: f"error: {name}: " in site.log.read_text())
    health = site.client.get("health")
    assert health.status_code == 503
    assert health.json()["cameras"]["down"] == "down"
    families = text_string_to_metric_families(site.client.get("metrics").text)
    samples = {(one.name, *one.labels.values()): one.value for f in families for one in f.samples}
    assert [samples["gpuped_camera_up", name] for name in site.cameras()] == [1, 0, 0, 0, 0]
    assert sum(samples["gpuped_passes_total", "street", way, MARKUP] for way in ("in", "out")) > 0
    assert samples["gpuped_events_waiting", "webhook"] > 0

    site.client.delete("api/place?camera=wrong&name=gone").raise_for_status()
    mended = {"kind": "line", "name": "far", "points": LINE}
    site.client.put("api/place?camera=wrong&name=far", json=mended).raise_for_status()
    site.client.delete("api/place?camera=beside&name=polygon1").raise_for_status()
    until(lambda: all(site.cameras()[name]["available"] for name in ("wrong", "beside")))


def test_the_token_guards_everything_and_no_secret_shows(site):
    for path in [*everything(site), "api/picture?camera=street"]:
        answer = site.client.get(path)
        assert answer.status_code == (503 if path == "health" else 200)
        assert SECRET not in answer.text and TOKEN not in answer.text
        assert site.client.get(path, headers={"authorization": ""}).status_code == 401
    assert "down" in site.log.read_text()
    assert SECRET not in site.log.read_text()


def test_events_have_snapshots_and_a_history(site):
    events = until(lambda: [one for one in site.client.get("api/events").json() if one["snapshot"]])
    assert Image.open(io.BytesIO(site.client.get(events[0]["snapshot"]).content)).width == 400
    first = site.client.get("api/events").json()[-1]

    def rows(days):
        answer = site.client.get(f"history/events.csv?camera=street&{days}").raise_for_status()
        return list(csv.DictReader(io.StringIO(answer.text)))

    wanted = first["time"], f"'{MARKUP}"
    assert wanted in [(row["time"], row["place"]) for row in rows("from=2020-01-01&to=2120-01-01")]
    assert rows("from=2020-01-01&to=2020-12-31") == []
    assert site.client.get("history/report.html?from=2020-01-02&to=2020-01-01").status_code == 400


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"source": "/dev/null"}, 400, "source"),
        ({"points": "places.json"}, 400, "points"),
        ({"points": [[900, 0], [900, 500]]}, 400, "outside"),
        ({"points": [[5, 5], [5, 5]]}, 400, "different points"),
        ({"kind": "ignore", "points": [[900, 0], [950, 0], [900, 50]]}, 400, "outside"),
        ({"name": "${PASSWORD}"}, 400, "variable"),
        ({"name": "a\nmodel: b"}, 400, "printable"),
        ({"name": MARKUP}, 400, "already"),
        ({"max_dwell": 5}, 400, "only a zone"),
        ({"points": [[1, 2]] * 20_000}, 413, "at most"),
    ],
)
def test_a_bad_change_is_refused_and_leaves_the_file(site, change, status, message):
    before = site.log.with_name("site.yaml").read_text()
    place = {"kind": "line", "name": "new", "points": LINE} | change
    answer = site.client.post("api/place?camera=street", json=place)
    assert (answer.status_code, message in answer.text) == (status, True), answer.text
    assert site.log.with_name("site.yaml").read_text() == before


def test_viewers_who_stall_hold_up_nothing(site):
    address = "127.0.0.1", site.client.base_url.port
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
    unread = f"GET /api/picture?camera=street HTTP/1.1\r\n{head}\r\n" * 200
    unfinished = f"POST /api/place?camera=street HTTP/1.1\r\n{head}Content-Length: 9\r\n"
    unfinished += "Content-Type: application/json\r\n\r\n{"
    with socket.create_connection(address) as one, socket.create_connection(address) as other:
        one.sendall(unread.encode())
        other.sendall(unfinished.encode())
        pictures = set()
        get = partial(site.client.get, "api/picture?camera=street")
        until(lambda: pictures.add(get().content) or len(pictures) == 5)
    assert site.client.get("api/site").status_code == 200
    assert "Traceback" not in site.log.read_text()


@pytest.mark.slow
def test_on_a_phone_names_stay_text_and_a_finger_draws(site, needs):
    needs("chromium")
    with chromium() as browser:
        login, screen = {"username": "me", "password": TOKEN}, {"width": 360, "height": 740}
        page = browser.new_page(http_credentials=login, viewport=screen, has_touch=True)
        for view in ("cameras", "events", "edit/street", "history"):
            page.goto(f"{site.url}#{view}")
            within = page.frame_locator("iframe") if view == "history" else page
            within.locator("td:visible", has_text=MARKUP).first.wait_for()
            assert page.evaluate("[window.ran, document.body.scrollWidth]") == [None, 360]

        page.goto(f"{site.url}#cameras")
        editor = Editor(page)
        editor.press("+ Line")
        for point in LINE:
            page.touchscreen.tap(*editor.at(*point))
        editor.press("Swap in and out")
        editor.save("tapped")
    (_, tapped) = site.cameras()["street"]["places"]
    assert np.allclose(tapped["points"], LINE[::-1], atol=3)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("    model: nothing", [], "site.yaml, line 5: cameras.a.model: "),
        ("    fps: x\nmqt: {}", [], "site.yaml, line 6: mqt: there is no such key"),
        ("", ["--host", "0.0.0.0"], "needs a token"),
    ],
)
@pytest.mark.slow
def test_it_does_not_start_with_a_mistake(tmp_path, text, options, message):
    file = tmp_path / "site.yaml"
    file.write_text(f"output: counts\ncameras:\n  a:\n    source: /dev/null\n{text}")
    command = [sys.executable, "-m", "gpuped", "serve", file, "--port=0", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


@pytest.mark.slow
def test_the_demo_counts_and_leaves_nothing(tmp_path):
    with Service(tmp_path / "log", "--demo", "--device=cpu", TMPDIR=str(tmp_path)) as service:
        until(lambda: len({one["camera"] for one in service.client.get("api/events").json()}) == 2)
        assert service.client.get("health").status_code == 200
        assert service.stop() == 0
    assert not list(tmp_path.glob("gpuped-demo*"))


class Editor:
    """The page of one camera, worked with a mouse. Points are in the frame's pixels."""

    def __init__(self, page):
        self.page = page
        page.get_by_text("Edit places").first.click()
        page.locator("#editor-view img[src]").wait_for()

    def at(self, x, y):
        box = self.page.locator("#editor-view svg").bounding_box()
        return box["x"] + x * box["width"] / 768, box["y"] + y * box["height"] / 576

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=3)
        self.page.mouse.up()

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*self.at(*point))

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def save(self, name=None, button="Save"):
        if name:
            self.page.get_by_label("Name").fill(name)
        self.press(button)
        self.page.locator("#editor-view form").wait_for(state="hidden")


@pytest.mark.slow
def test_a_line_that_is_drawn_counts_and_both_outlast_a_restart(tmp_path, needs):
    needs("chromium")
    port, errors = free_port(), []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())

        def shown():
            cells = page.locator("tr:visible", has_text="door").locator("td").all_inner_texts()
            return sum(map(int, cells[1:3]))

        with serve(tmp_path, HEAD, port) as service:
            page.goto(service.url)
            editor = Editor(page)
            editor.press("+ Line")
            editor.drag(*LINE)
            editor.save("door")
            editor.press("+ Zone")
            editor.click((100, 400), (300, 400), (200, 500), (100, 400))
            page.get_by_label("Most people").fill("2")
            editor.save()
            editor.click((200, 440))
            editor.drag((200, 440), (220, 450))
            editor.drag((220, 510), (220, 550))
            editor.save("lawn")
            editor.press("+ Ignored area")
            editor.click((20, 20), (120, 20), (70, 90), (70, 90))
            editor.save()
            assert "ignore 1: [20, 20, 120, 20, 70, 90]" in (tmp_path / "site.yaml").read_text()
            editor.press("ignore 1")
            editor.save(button="Delete")
            before = until(shown)
            assert service.stop() == 0
            page.get_by_text("does not answer").wait_for()

        assert (tmp_path / "site.yaml").read_text() == HEAD + (
            "    lines:\n      door: [480, 170, 480, 460]\n    zones:\n"
            "      lawn: {points: [120, 410, 320, 410, 220, 550], max_occupancy: 2}\n    ignore:\n"
        )
        Image.new("RGB", (768, 576), "grey").save(tmp_path / "clip.mp4", "JPEG")  # nobody comes now
        with serve(tmp_path, port=port) as service:
            page.goto(service.url)
            page.reload()
            assert until(shown) == counted(service, "door") >= before
            page.locator("#cameras-view svg .line .arrow").wait_for()
    assert errors == []


@pytest.mark.slow
def test_places_keep_their_pixels_when_a_camera_is_switched_to_a_smaller_stream(tmp_path):
    with serve(tmp_path, f"{HEAD}    lines: {{door: {LINE}}}") as service:
        until(lambda: counted(service, "door"), 300)
    Image.new("RGB", (384, 288), "grey").save(tmp_path / "clip.mp4", "JPEG")
    with serve(tmp_path) as service:
        until(lambda: service.cameras()["street"]["width"])
        place = {"kind": "line", "name": "new", "points": [[600, 100], [600, 500]]}
        service.client.post("api/place?camera=street", json=place).raise_for_status()
        searched = service.cameras()["street"]["searched"]
        until(lambda: service.cameras()["street"]["searched"] > searched + 1)
        street = service.cameras()["street"]
    assert (street["width"], street["height"]) == (768, 576)
    assert street["state"] != "failed"


@pytest.mark.slow
def test_no_event_is_lost_to_a_kill_while_the_broker_and_receiver_are_down(tmp_path, needs):
    needs("mosquitto")
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber, Receiver() as receiver:
        outputs = f"mqtt: {{host: 127.0.0.1, port: {broker.port}}}\nwebhook: {receiver.url}"

        def waiting():
            return [one["waiting"] for one in service.client.get("health").json()["outputs"]]

        zone = "{points: [200, 150, 700, 150, 700, 400, 200, 400], max_dwell: 1s}"
        with serve(tmp_path, f"{HEAD}    zones: {{road: {zone}}}\n{outputs}") as service:
            until(lambda: int(subscriber.latest.get("gpuped/street/road/inside", 0)), 300)
            broker.stop()
            receiver.status = 503
            until(lambda: min(waiting()) >= 3)
        with serve(tmp_path) as service:
            broker.start()
            receiver.status = 200
            until(lambda: max(waiting()) == 0)
            assert service.stop() == 0
        with Store(tmp_path / "counts") as store:
            stored = [f"{store.id}-{event.id}" for event in store.events_after(0)]
        until(lambda: stored[-1] in subscriber.arrivals)
    assert list(subscriber.arrivals) == stored
    assert list(dict.fromkeys(event["id"] for event in receiver.events)) == stored
    kinds = [event["event"] for event in {one["id"]: one for one in receiver.events}.values()]
    assert kinds.count("enter") == kinds.count("leave")
    assert "lingering" in kinds
