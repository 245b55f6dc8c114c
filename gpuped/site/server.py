"""Run a site and its web server until a signal, or a fault of the whole service, ends them."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from gpuped.errors import InputError
from gpuped.site.file import SiteFile
from gpuped.site.guards import Guard, is_loopback
from gpuped.site.service import Site
from gpuped.site.web import application

MOST_CONNECTIONS = 256  # a browser holds up to six; a request beyond that gets status 503
LAST_ANSWERS = 1  # seconds that viewers get to finish, when the service stops


def serve_site(
    path: Path, host: str, port: int, device: str, say: Callable[[str], None], credit: str = ""
) -> None:
    """Call it from the main thread. `credit` is shown at the foot of the page."""
    file = SiteFile(path)
    token = file.settings.token and file.settings.token.get_secret_value()
    with _listening(host, port, bool(token)) as listener, Site(file, device) as site:
        config = uvicorn.Config(
            Guard(application(site, credit), token or None, [host, *file.settings.hosts]),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=LAST_ANSWERS,
        )
        server = uvicorn.Server(config)

        def stop(*_: object) -> None:
            server.should_exit = True

        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on when it is done
            signal.signal(number, stop)
        site.start(on_fault=stop)
        shown = f"[{host}]" if ":" in host else host
        say(f"serving http://{shown}:{listener.getsockname()[1]}/ until it is stopped")
        server.run([listener])


def _listening(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_token or is_loopback(str(address[0]))):
            raise InputError(
                f"other machines could reach {host}, so the site's file needs a token, "
                "as in `token: ${GPUPED_TOKEN}`"
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on port {port} of {host}: {error}") from None
