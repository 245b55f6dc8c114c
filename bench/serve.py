"""`gpuped serve` with sixteen cameras and its page open; and with its broker down.

    python -m bench.serve [--only load|outage] [--seconds 60] [--docs docs/serve.md]

It needs the extras `site` and `test`, Mosquitto and Chromium. The cameras are RTSP servers on
loopback, which loop the bundled street clip as H.264 at 640×480 and 25 frames/s. They, the broker
and the browser share this machine's cores with the service.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.report import Row, markdown, update_docs
from gpuped.defaults import DEFAULT_MODEL

RATE, SIZE, KEY_FRAME_EVERY = 25, (640, 480), 25
WARM_UP = 10  # seconds


@contextmanager
def site(cameras: int, model: str) -> Iterator[tuple[Path, Any, Any]]:
    """Yield the file of a site, its broker, and a subscriber to that."""
    import av

    from bench.loopback.cameras import Camera, Clip
    from bench.loopback.servers import Broker, Subscriber
    from gpuped.samples import clip_paths

    with av.open(clip_paths()[-1]) as video:
        pictures = (frame.reformat(*SIZE, "rgb24").to_ndarray() for frame in video.decode(video=0))
        clip = Clip(pictures, RATE, KEY_FRAME_EVERY)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder))
        text = f"output: counts\nmqtt: {{host: 127.0.0.1, port: {broker.port}}}\ncameras:\n"
        for number in range(1, cameras + 1):
            text += f"""\
  camera {number}:
    source: {stack.enter_context(Camera("rtsp", clip)).url}
    model: {model}
    lines: {{path: [{380 + 5 * number}, 120, {380 + 5 * number}, 400]}}
    zones: {{junction: [480, 160, 600, 150, 620, 320, 480, 320]}}
"""
        (folder / "site.yaml").write_text(text)
        yield folder / "site.yaml", broker, stack.enter_context(Subscriber(broker))


def run_service() -> None:
    """Run the command, and log when the frame came that made each event certain."""
    from gpuped.cli import main
    from gpuped.site.today import Today

    write, log = Today.write, Path(os.environ["BENCH_LOG"]).open("w", buffering=1)  # noqa: SIM115

    def logging_write(self: Today, update: Any) -> None:
        write(self, update)
        for event_id in update.event_ids if update.records else ():
            print(event_id, update.records[-1].time, file=log)

    Today.write = logging_write  # type: ignore[method-assign]
    main(sys.argv[1:])


def sample(service: Any) -> list[float]:
    """Return the time, the frames searched, the people in view, CPU seconds and bytes in memory."""
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(service.client.get("metrics").text)
    sums = {family.name: sum(one.value for one in family.samples) for family in families}
    names = "gpuped_frames_searched", "gpuped_people_in_view", "process_cpu_seconds"
    return [time.time(), *(sums[name] for name in names), sums["process_resident_memory_bytes"]]


def load(cameras: int, seconds: int, model: str, device: str) -> Row:
    from bench.loopback.servers import Service, chromium, until

    with site(cameras, model) as (file, _, subscriber), chromium() as browser:
        log, certain = file.with_name("log"), file.with_name("certain")
        arguments = log, file, "--device", device
        with Service(*arguments, module="bench.serve", BENCH_LOG=str(certain)) as service:
            until(lambda: all(one["searched"] for one in service.cameras().values()), 300)
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            page.goto(service.url)
            page.wait_for_timeout(1000 * WARM_UP)
            samples = [sample(service)]
            for _ in range(seconds // 2):
                page.wait_for_timeout(2000)
                samples.append(sample(service))
            service.stop()
        times, searched, people, cpu, memory = np.array(samples).T
        arrivals = {int(key.rpartition("-")[2]): at for key, at in subscriber.arrivals.items()}
        events = np.loadtxt(certain, ndmin=2)
    delays = [arrivals[int(key)] - came for key, came in events if times[0] <= came <= times[-1]]
    return {
        "Cameras": cameras,
        "Seconds": round(np.ptp(times)),
        "People in a frame": round(people.mean() / cameras, 1),
        "Frames searched": f"{np.ptp(searched) / (cameras * RATE * np.ptp(times)):.1%}",
        "CPU ms a frame": 1000 * np.ptp(cpu) / np.ptp(searched),
        "MB in each quarter of the run": ", ".join(
            f"{np.median(part) / 1e6:.0f}" for part in np.array_split(memory, 4)
        ),
        "Events": len(delays),
        "Seconds to MQTT: median, 99th percentile": ", ".join(
            f"{delay:.2f}" for delay in np.percentile(delays, [50, 99])
        ),
    }


def outage(seconds: int, model: str, device: str) -> Row:
    """Stop the broker, and half way through its absence kill the service and start it again."""
    from bench.loopback.servers import Service, until
    from gpuped.counting.store import Store

    with site(2, model) as (file, broker, subscriber):
        arguments = file.with_name("log"), file, "--device", device
        with Service(*arguments):
            until(lambda: subscriber.events, 300)
            broker.stop()
            time.sleep(seconds / 2)
        with Service(*arguments) as service:
            time.sleep(seconds / 2)
            waiting = service.client.get("health").json()["outputs"][0]["waiting"]
            broker.start()
            until(lambda: not service.client.get("health").json()["outputs"][0]["waiting"])
            service.stop()
        time.sleep(2)
        with Store(file.with_name("counts")) as store:
            stored = [f"{store.id}-{event.id}" for event in store.events_after(0, 10**9)]
        arrived = list(subscriber.arrivals)
        return {
            "Seconds with no broker": seconds,
            "Events": len(stored),
            "That waited": waiting,
            "Lost": len(set(stored) - set(arrived)),
            "Sent twice": len(subscriber.events) - len(arrived),
            "In order": "yes" if arrived == stored else "no",
        }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.serve", description=__doc__)
    parser.add_argument("--only", choices=("load", "outage"))
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name, or a file's full path")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--docs", type=Path, metavar="FILE", help="put the tables in this page")
    options, tables = parser.parse_args(), {}
    if options.only != "outage":
        tables["load"] = [load(options.cameras, options.seconds, options.model, options.device)]
    if options.only != "load":
        tables["outage"] = [outage(options.seconds, options.model, options.device)]
    print(*map(markdown, tables.values()), sep="\n")
    if options.docs:
        update_docs(options.docs, tables)


if __name__ == "__main__":
    run_service() if sys.argv[1:2] == ["serve"] else main()
