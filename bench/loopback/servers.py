"""A real Mosquitto, a webhook's receiver, `gpuped serve` and Chromium, all on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def until(condition, seconds=60):
    """Return what `condition` gives, as soon as that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Broker:
    """It keeps sessions and retained messages when it is stopped and started again."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port, self._file = free_port(), folder / "mosquitto.conf"
        self._file.write_text(
            f"listener {self.port} 127.0.0.1\n{settings}\nuser root\n"  # or root becomes another
            f"persistence true\npersistence_location {folder}/\nmax_queued_messages 0\n"
        )
        self.start()

    def start(self):
        command = [find_program("mosquitto"), "-c", self._file]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(self._is_listening)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Subscriber:
    """Its session lasts, so the broker holds messages for it while it redials."""

    def __init__(self, broker, name="subscriber", prepare=lambda client: None):
        self.latest, self.events, self.arrivals = {}, [], {}
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        subscribed = threading.Event()
        client.on_message, client.on_subscribe = self._take, lambda *_: subscribed.set()
        client.reconnect_delay_set(0.1, 0.2)
        prepare(client)
        client.connect("127.0.0.1", broker.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(30)

    def _take(self, _client, _data, message):
        self.latest[message.topic] = message.payload.decode()
        if message.topic.endswith("/event"):
            event = json.loads(message.payload)
            self.arrivals.setdefault(event["id"], time.time())
            self.events.append(event)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, and keeps the events that it took."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Posting)
        self.status, self.events, self.requests = 204, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Posting(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = self.server.status
        self.server.events += [event] * (status < 300)
        self.server.requests.append((self.path, self.headers["authorization"]))
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Service:
    """`gpuped serve`, in a process of its own. `module` is another that takes its arguments."""

    def __init__(self, log, *arguments, port=0, module="gpuped", **environment):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, "serve", *map(str, arguments), f"--port={port}"],
                stderr=file,
                env=os.environ | environment,
                cwd=Path(__file__).parents[2],
            )
        try:
            self.url = until(self._url, 300)
        except BaseException:
            self.process.kill()
            raise
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=30)

    def _url(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"serving (\S+)", self.log.read_text())
        return found and found[1]

    def cameras(self):
        return {camera["name"]: camera for camera in self.client.get("api/site").json()["cameras"]}

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = find_program("chromium")
        with playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as browser:
            yield browser
