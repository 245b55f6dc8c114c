"""However footage is cut, ordered, renamed, repeated, killed and resumed, it counts the same."""

import shutil
from itertools import count as counting
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import gpuped
from gpuped.counting import cameras
from gpuped.counting.store import Store
from gpuped.jobs.driver import Driver
from tests.counting.recordings import LINES, WALK, ZONES, figures, save_piece, save_walk, time_of

pytest_plugins = "tests.command_fixtures"

SPELLINGS = ["%Y%m%d_%H%M%S.mp4", "ch1_%Y-%m-%d_%H-%M-%S.mkv", "%Y-%m-%d/%H.%M.%S.ts"]
SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 60))]


class Killed(BaseException):
    """Ends a job with no chance to save anything."""


@pytest.fixture
def run(count, reader, monkeypatch):
    """Count into `out`, through Python or the command, dying at times. Returns when it is done."""
    monkeypatch.setattr(cameras, "SAVE_EVERY", 0)
    take, detector = Driver._take, gpuped.load(reader[1], "cpu")

    def run(random, sources, starts, fps, output="out", deaths=2):
        for attempt in range(deaths + 1):
            steps, last = counting(), random.integers(30) if attempt < deaths else -1
            how = random.choice([Killed, KeyboardInterrupt])

            def die(driver, update, steps=steps, last=last, how=how):
                if next(steps) == last:
                    driver._is_torn = how is Killed
                    raise how
                return take(driver, update)

            monkeypatch.setattr(Driver, "_take", die)
            try:
                if random.random() < 0.5:
                    options = [
                        *(f"--start={start}" for start in starts),
                        *[f"--fps={fps}"] * bool(fps),
                    ]
                    outcome = count(*sources, *options, "--every=5", "-o", output, "--resume")
                    assert outcome.status in ((0, 130) if attempt < deaths else (0,)), outcome.err
                else:
                    options = {"every": 5, "start": starts, "fps": fps, "output": output}
                    gpuped.count(
                        sources, detector, lines=LINES, zones=ZONES, resume=True, **options
                    )
            except (Killed, KeyboardInterrupt):
                pass

    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_events_and_totals_are_those_of_one_unbroken_run(seed, run, short_segments):
    random = np.random.default_rng(seed)
    fps = [None, None, 4][random.integers(3)]
    run(random, [save_walk("whole.mp4")], [time_of(0)], fps, "whole", deaths=0)
    assert len(figures("whole")[0]) >= 8

    lengths = random.integers(10, 60, len(WALK)).cumsum()
    bounds = list(pairwise([0, *lengths[lengths < len(WALK) - 10].tolist(), len(WALK)]))
    timing = ["names", "each start", "one start"][seed % 3]
    if timing == "names":
        spelling = random.choice(SPELLINGS)
        files = [save_piece("in", *both, spelling) for both in bounds]
    else:
        files = [save_walk(f"in/part{n}.mp4", *both) for n, both in enumerate(bounds)]
    starts = {file: time_of(first) for file, (first, _) in zip(files, bounds, strict=True)}

    def give(some):
        typed = {"names": [], "each start": [starts[file] for file in some]}
        run(random, some, typed.get(timing, [time_of(0)]), fps)

    if timing == "one start":
        give(files[: random.integers(1, len(files))])
        give([*files, files[1]])
    else:
        for batch in np.array_split(random.permutation(files), random.integers(1, 4)):
            give([*map(str, batch), str(random.choice(batch))])
    assert figures("out") == figures("whole")

    shutil.copytree("in", "copy")
    for number, file in enumerate(files):
        Path(file).rename(f"in/renamed {len(files) - number}{Path(file).suffix}")
    run(random, ["copy", "in"], [], fps)
    assert figures("out") == figures("whole")
    with Store(Path("out")) as store:
        assert len(store.cameras()) == 1
