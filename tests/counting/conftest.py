import pytest

from tests.counting.recordings import PLACES


@pytest.fixture
def count(command, reader, monkeypatch):
    """Run `gpuped count` in Berlin, with `NumberReader`, a line and a zone."""
    monkeypatch.setenv("TZ", "Europe/Berlin")
    return lambda *arguments: command("count", *reader, *PLACES, *arguments)
