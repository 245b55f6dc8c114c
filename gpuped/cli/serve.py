"""`gpuped serve`."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Exit, Option

from gpuped.cli.options import DeviceOption, ThreadsOption
from gpuped.cli.terminal import say
from gpuped.errors import InputError
from gpuped.samples import CREDIT

LIBRARIES = "httpx", "paho", "prometheus_client", "pydantic", "starlette", "uvicorn"

FileArgument = Annotated[
    Path | None, Argument(metavar="FILE", help="A YAML file that lists the cameras.")
]
DemoOption = Annotated[bool, Option("--demo", help="Serve two bundled clips, and keep nothing.")]
HostOption = Annotated[
    str, Option(metavar="ADDRESS", help="Where to listen. Any other than loopback needs a token.")
]
PortOption = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]


def serve(
    file: FileArgument = None,
    demo: DemoOption = False,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8080,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Count at a site's cameras, with a web page, MQTT, a webhook and metrics."""
    if demo == bool(file):
        raise InputError("give either a site's file, as in `gpuped serve site.yaml`, or --demo")
    if not all(map(find_spec, LIBRARIES)):
        raise InputError('serve needs the extra `site`: in gpuped\'s folder, pip install ".[site]"')

    from gpuped.devices.threads import set_threads
    from gpuped.site.demo import write_demo
    from gpuped.site.document import Mistakes
    from gpuped.site.server import serve_site

    if threads:
        set_threads(threads)
    if not file:
        with TemporaryDirectory(prefix="gpuped-demo-") as folder:
            file = write_demo(Path(folder))
            say(f"the demo's file is {file}; its clips are {CREDIT}")
            return serve_site(file, host, port, device, say, CREDIT)
    try:
        serve_site(file, host, port, device, say)
    except Mistakes as error:
        for mistake in error.mistakes:
            say(f"error: {file}, {mistake}")
        raise Exit(1) from None
