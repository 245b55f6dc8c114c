"""Events reach a real Mosquitto and a webhook's receiver, whatever happens to either side."""

import base64
import json
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from bench.loopback.servers import Broker, Receiver, Subscriber, free_port, until
from gpuped.counting.store import Store, insert
from gpuped.site import delivery
from gpuped.site.mqtt import Mqtt
from gpuped.site.settings import MqttSettings
from gpuped.site.states import CameraState, PlaceState
from gpuped.site.webhook import Webhook

ODD = "a/+#{{ü}}"  # a name that a topic or a template would take for more than text
ODD_LEVEL = "a%2F%2B%23%7B%7Bü%7D%7D"
SECRET = "hunter@2#"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(delivery, "LAST_RETRY", 0.05)
    monkeypatch.setattr(delivery, "IDLE", 0.02)
    with Store(tmp_path / "counts") as store:
        with store.transaction() as db:
            insert(db, "cameras", id=1, name="door", zone="Europe/Berlin")
        yield store


def add(store, people):
    """Each of these people crosses a line."""
    with store.transaction() as db:
        for person in people:
            when = {"stretch": 1, "time": 1_777_883_400_250, "is_provisional": 0}
            insert(db, "events", camera=1, person=person, place=ODD, event="in", **when)


def people_in(events):
    return [event["person"] for event in {event["id"]: event for event in events}.values()]


@contextmanager
def running(output):
    stop = threading.Event()
    thread = threading.Thread(target=output.run, args=(stop,))
    thread.start()
    try:
        yield output
    finally:
        stop.set()
        thread.join()


def cameras(*places, state="watching"):
    counts = {"in": 3, "out": 1, "inside": 2}
    lines = [PlaceState(name, "line", (), counts=counts) for name in places]
    return [CameraState("door", state, None, [*lines, PlaceState("poster", "ignore", ())])]


def mqtt(store, broker, states=cameras, **settings):
    return Mqtt(store, MqttSettings(host="127.0.0.1", port=broker.port, **settings), states)


def test_a_webhook_gets_new_events_in_order_across_refusals_and_a_restart(store, caplog):
    add(store, [1])
    with Receiver() as receiver:
        url = receiver.url.replace("//", f"//me:{SECRET}@")
        with running(Webhook(store, url)) as webhook:
            add(store, [2])
            until(lambda: receiver.events)
            receiver.status = 307
            add(store, range(3, 130))
            until(lambda: webhook.problem)
            assert (webhook.problem, webhook.waiting) == (
                "the receiver answers with status 307",
                127,
            )
        receiver.status = 200
        with running(Webhook(store, url)) as webhook:
            until(lambda: not webhook.waiting)
    assert [event["person"] for event in receiver.events] == list(range(2, 130))
    assert receiver.events[0] == {
        "id": f"{store.id}-2",
        "time": "2026-05-04T10:30:00.250+02:00",
        "camera": "door",
        "place": ODD,
        "event": "in",
        "person": 2,
    }
    login = base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert set(receiver.requests) == {("/events", f"Basic {login}")}
    assert "status 307" in caplog.text
    assert SECRET not in caplog.text


def test_a_receiver_that_is_not_there_is_said_without_its_url(store):
    with running(Webhook(store, f"http://127.0.0.1:{free_port()}/hunter2")) as webhook:
        add(store, [1])
        problem = until(lambda: webhook.problem)
    assert "cannot be reached" in problem
    assert "hunter2" not in problem


def test_events_wait_for_a_broker_also_across_a_restart(store, tmp_path, needs):
    needs("mosquitto")
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber:
        with running(mqtt(store, broker)) as output:
            add(store, [1])
            until(lambda: subscriber.events)
            broker.stop()
            add(store, range(2, 150))
            until(lambda: output.problem)
        add(store, range(150, 300))
        with running(mqtt(store, broker)) as output:
            until(lambda: output.problem)
            broker.start()
            until(lambda: len(subscriber.arrivals) == 299)
    assert people_in(subscriber.events) == list(range(1, 300))
    assert f"gpuped/door/{ODD_LEVEL}/event" in subscriber.latest


def test_counts_and_discovery_are_retained_and_go_with_their_place(store, tmp_path, needs):
    needs("mosquitto")
    with Broker(tmp_path) as broker, Subscriber(broker) as first:
        with running(mqtt(store, broker, lambda: cameras("gone", ODD))):
            until(lambda: first.latest.get("gpuped/door/gone/inside") == "2")
            assert (
                first.latest["gpuped/status"]
                == first.latest["gpuped/door/availability"]
                == "online"
            )
        with running(mqtt(store, broker, lambda: cameras(ODD, state="frozen"))):
            until(lambda: first.latest["gpuped/door/state"] == "frozen")
        until(lambda: first.latest["gpuped/status"] == "offline")
        with Subscriber(broker, "late") as late:
            until(lambda: len(late.latest) >= 11)
    values = {topic: text for topic, text in late.latest.items() if topic.startswith("gpuped/")}
    assert values == {
        "gpuped/status": "offline",
        "gpuped/door/state": "frozen",
        "gpuped/door/availability": "offline",
        f"gpuped/door/{ODD_LEVEL}/in": "3",
        f"gpuped/door/{ODD_LEVEL}/out": "1",
        f"gpuped/door/{ODD_LEVEL}/inside": "2",
    }
    assert {first.latest[topic] for topic in first.latest if "/gone/" in topic} == {""}
    entities = {topic: json.loads(late.latest[topic]) for topic in late.latest.keys() - values}
    names = {"State", ODD, f"{ODD} in today", f"{ODD} out today", f"{ODD} inside"}
    assert {entity["name"] for entity in entities.values()} == names
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities) == 5
    for topic, entity in entities.items():
        kind = re.fullmatch(r"homeassistant/(sensor|event)/[a-zA-Z0-9_-]+/config", topic)[1]
        assert kind == "event" or entity["state_topic"] in values
        assert all(one["topic"] in values for one in entity.get("availability", ()))


def test_an_event_that_the_broker_forbids_is_not_taken_for_delivered(store, tmp_path, needs):
    needs("mosquitto")
    (tmp_path / "rights").write_text("topic gpuped/status\ntopic gpuped/door/+\n")
    with (
        Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path}/rights") as broker,
        running(mqtt(store, broker, discovery="off")) as output,
    ):
        add(store, [1])
        assert until(lambda: output.problem) == "the broker refuses a topic (Not authorized)"
    assert output.waiting == 1


def test_a_port_that_answers_with_nonsense_is_a_problem_and_no_crash(store):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        other = SimpleNamespace(port=listener.getsockname()[1])
        with running(mqtt(store, other)) as output, listener.accept()[0] as connection:
            listener.close()
            connection.sendall(b"\x20\x03\x00\x7f\x00")  # a CONNACK with no such reason
            assert until(lambda: output.problem)
            until(lambda: "cannot be reached" in output.problem)


def test_a_login_and_tls(store, tmp_path, needs, caplog):
    needs("mosquitto", "mosquitto_passwd", "openssl")
    key, certificate, logins = (tmp_path / name for name in ("key", "crt", "pw"))
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    files = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
    subprocess.run(["openssl", *making.split(), *files], check=True, capture_output=True)
    logins.write_text(f"me:{SECRET}\n")
    subprocess.run(["mosquitto_passwd", "-U", logins], check=True)
    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {logins}"
    right = {"username": "me", "password": SECRET, "ca_file": certificate}

    def log_in(client):
        client.username_pw_set("me", SECRET)
        client.tls_set(certificate)

    with Broker(tmp_path, settings) as broker, Subscriber(broker, prepare=log_in) as subscriber:
        for person, (wrong, problem) in enumerate(
            [
                ({"password": "hunter3"}, "refuses the login"),
                ({"ca_file": None, "tls": True}, "certificate verify failed"),
                ({"ca_file": None}, "hung up"),
            ]
        ):
            with running(mqtt(store, broker, **right | wrong)) as output:
                add(store, [person])
                assert problem in until(lambda: output.problem)
        with running(mqtt(store, broker, **right)):
            until(lambda: len(subscriber.events) == 3)
    assert people_in(subscriber.events) == [0, 1, 2]
    assert "hunter" not in caplog.text
