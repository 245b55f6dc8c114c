"""Python imports this as it starts, wherever `python -m bench.stand_in` has put it on the path."""

import os
import sys

from bench import stand_in
from gpuped.errors import DeviceError

try:
    stand_in.install()
except DeviceError as error:  # which Python would print, and then carry on without the stand-in
    print(f"error: {error}", file=sys.stderr, flush=True)
    os._exit(1)
stand_in.MACHINE.is_idle = bool(os.environ.get("STAND_IN_IS_IDLE"))
