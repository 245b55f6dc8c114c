import os
from importlib.util import find_spec

import pytest

from gpuped.cli.serve import LIBRARIES

if not (os.environ.get("CI") or all(map(find_spec, (*LIBRARIES, "av")))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def needs():
    """A function that skips the test where a program is missing, but never in CI."""
    from bench.loopback.servers import find_program

    def check(*programs):
        if missing := [name for name in programs if not find_program(name)]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing[0]} is not installed")

    return check
