"""The page and its JSON. Viewers ask for each update, so nothing is queued for a slow one."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, to_thread
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gpuped.errors import InputError
from gpuped.site.delivery import event_json
from gpuped.site.file import PlaceEdit
from gpuped.site.history import Days
from gpuped.site.metrics import registry_of
from gpuped.site.pictures import Pictures
from gpuped.site.service import Site
from gpuped.site.settings import problems

PAGE = Path(__file__).with_name("page")
LARGEST_BODY = 64 * 1024  # bytes
LATEST_EVENTS = 100
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)


def application(site: Site, credit: str) -> Starlette:
    views = _Views(site, credit)
    routes = [
        Route("/", lambda _: FileResponse(PAGE / "index.html")),
        Mount("/page", StaticFiles(directory=PAGE)),
        Route("/api/site", views.site),
        Route("/api/picture", views.picture),
        Route("/api/place", views.place, methods=["POST", "PUT", "DELETE"]),
        Route("/api/events", views.events),
        Route("/snapshots/{id:int}.jpg", views.snapshot),
        Route("/history/report.html", views.report),
        Route("/history/{table}.csv", views.table),
        Route("/health", views.health),
        Route("/metrics", views.metrics),
    ]
    refused = InputError, ValidationError, ClientDisconnect
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refused, _refusal))


def _refusal(_request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        named = (f"{keys[0]}: {text}" if len(keys) == 1 else text for keys, text in problems(error))
        return PlainTextResponse("; ".join(named), 400)
    return PlainTextResponse(str(error), 400)


class _Views:
    """Pictures and history get one thread each, however many ask, to spare the cameras."""

    def __init__(self, site: Site, credit: str) -> None:
        self._site, self._credit = site, credit
        self._pictures, self._registry = Pictures(), registry_of(site)
        self._for_pictures, self._for_history = CapacityLimiter(1), CapacityLimiter(1)

    def site(self, _request: Request) -> Response:
        site = self._site
        return JSONResponse(
            {
                "today": site.clock.today().isoformat(),
                "cameras": [camera.as_json() for camera in site.states()],
                "outputs": self._outputs(),
                "credit": self._credit,
            }
        )

    async def picture(self, request: Request) -> Response:
        camera = self._site.cameras[self._camera(request)]
        jpeg = await to_thread.run_sync(self._pictures.latest, camera, limiter=self._for_pictures)
        if jpeg is None:
            raise HTTPException(404, "This camera has sent no picture yet.")
        return Response(jpeg, media_type="image/jpeg")

    async def place(self, request: Request) -> Response:
        camera, name = self._camera(request), request.query_params.get("name")
        if (name is None) != (request.method == "POST"):
            raise InputError("POST adds a place; PUT and DELETE need the name of one")
        is_kept = request.method != "DELETE"
        place = PlaceEdit.model_validate_json(await _json_body(request)) if is_kept else None
        await to_thread.run_sync(self._site.edit, camera, name, place)
        return JSONResponse(self._site.state(camera).as_json())

    def events(self, _request: Request) -> Response:
        site, events = self._site, []
        for event in site.store.latest_events(LATEST_EVENTS):
            has_snapshot = site.snapshots.path_of(event.id).exists()
            snapshot = f"snapshots/{event.id}.jpg" if has_snapshot else None
            events.append(event_json(site.store, event) | {"snapshot": snapshot})
        return JSONResponse(events)

    def snapshot(self, request: Request) -> Response:
        try:
            jpeg = self._site.snapshots.path_of(request.path_params["id"]).read_bytes()
        except OSError:
            raise HTTPException(404) from None
        return Response(jpeg, media_type="image/jpeg")

    async def report(self, request: Request) -> Response:
        days = Days.model_validate(dict(request.query_params))
        page = await to_thread.run_sync(days.report, self._site.store, limiter=self._for_history)
        return Response(page, 200, {"content-security-policy": _REPORT_POLICY}, "text/html")

    async def table(self, request: Request) -> Response:
        days, name = Days.model_validate(dict(request.query_params)), request.path_params["table"]
        if not (write := {"events": days.events, "totals": days.totals}.get(name)):
            raise HTTPException(404)
        saved = {"content-disposition": f"attachment; filename={name}_{days.first}_{days.last}.csv"}
        return StreamingResponse(self._in_turn(write(self._site.store)), 200, saved, "text/csv")

    def health(self, _request: Request) -> Response:
        cameras, outputs = self._site.states(), self._outputs()
        is_well = all(one.available for one in cameras) and not any(o["problem"] for o in outputs)
        states = {camera.name: camera.state for camera in cameras}
        body = {"healthy": is_well, "cameras": states, "outputs": outputs}
        return JSONResponse(body, 200 if is_well else 503)

    def metrics(self, _request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def _camera(self, request: Request) -> str:
        if (name := request.query_params.get("camera", "")) not in self._site.cameras:
            raise HTTPException(404, "There is no such camera.")
        return name

    def _outputs(self) -> list[dict[str, Any]]:
        outputs = self._site.outputs
        return [{"name": o.name, "problem": o.problem, "waiting": o.waiting} for o in outputs]

    async def _in_turn(self, parts: Iterator[str]) -> AsyncIterator[str]:
        def following() -> str | None:
            return next(filter(None, parts), None)

        while part := await to_thread.run_sync(following, limiter=self._for_history):
            yield part


async def _json_body(request: Request) -> bytes:
    """A form on another site cannot send this type, even from a browser that names no origin."""
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Send application/json.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LARGEST_BODY:
            raise HTTPException(413, f"A body holds at most {LARGEST_BODY:,} bytes.")
    return body
