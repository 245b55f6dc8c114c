"""Run a module over the stand-in driver, with every Python process that it starts.

python -m bench.stand_in [--idle] MODULE [ARGUMENT...]

With `--idle`, a detector's kernels and uploads do nothing, which leaves the host's share.
"""

import os
import sys
from pathlib import Path

HERE = Path(__file__).parent

if __name__ == "__main__":
    is_idle = sys.argv[1:2] == ["--idle"]
    arguments = sys.argv[1 + is_idle :]
    if not arguments:
        sys.exit(__doc__)
    folders = [str(HERE / "site"), str(HERE.parents[1]), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["STAND_IN_IS_IDLE"] = "1" * is_idle
    os.execv(sys.executable, [sys.executable, "-m", *arguments])
