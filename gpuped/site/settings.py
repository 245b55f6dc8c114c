"""What a site's file may say. Each mistake in it is reported with its key and line."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gpuped.api.scenes import read_polygons
from gpuped.counting.clock import read_interval
from gpuped.counting.places import MOST_PLACES, Place, read_places
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_MODEL, DEFAULT_TIMEOUT
from gpuped.detectors.scene import Polygon
from gpuped.errors import InputError
from gpuped.io.shapes import Kind, read_shapes
from gpuped.io.urls import is_url
from gpuped.site.document import Document, Keys, Mistake, Mistakes
from gpuped.site.webhook import read_url

MOST_CAMERAS, LONGEST_NAME, SHORTEST_TOKEN = 256, 64, 16
SECTIONS = {"line": "lines", "zone": "zones", "ignore": "ignore"}  # by kind of place
_SHAPES: dict[str, Kind] = {"lines": "line", "zones": "zone", "ignore": "polygon"}


def _name(name: str) -> str:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise ValueError(f"a name has 1 to {LONGEST_NAME} printable characters")
    if "${" in name:
        raise ValueError("a name cannot hold ${, which starts a variable")
    return name


def _beside_file(path: str | Path, info: ValidationInfo) -> Path:
    """A service starts in any folder, so paths are taken from the file's own."""
    return (info.context or Path()) / os.path.expanduser(path)  # noqa: PTH111 (never raises)


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not (path := _beside_file(path, info)).is_file():
        raise ValueError("there is no such file")
    return path


def _off_is_none(value: Any) -> Any:
    return None if str(value).lower() in ("off", "no", "false", "0") else value


Name = Annotated[str, AfterValidator(_name)]
Seconds = Annotated[float, BeforeValidator(read_interval)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
File = Annotated[Path, AfterValidator(_existing)]
Host = Annotated[str, Field(pattern=r"^(([\w-]+\.?)+|([\da-fA-F]*:){2,}[\da-fA-F.]*)$")]
Topic = Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Refuse other keys, and take an empty value as not given."""
        if not isinstance(given, dict):
            needed = [key for key, field in cls.model_fields.items() if field.is_required()]
            raise ValueError(f"it needs keys, such as `{needed[0]}: ...`")
        for key, value in given.items():
            if key in cls.model_fields:
                continue
            if value is None:  # this may be part of a password
                raise ValueError("put a space after each colon, and quotes round text with commas")
            near = difflib.get_close_matches(key, cls.model_fields, 1)
            hint = f"did you mean {near[0]}?" if near else f"use {', '.join(cls.model_fields)}"
            raise _WrongKey(key, f"there is no such key; {hint}")
        return {key: value for key, value in given.items() if value is not None}


class _WrongKey(ValueError):
    """A section's own check has found a mistake under one of its keys."""

    def __init__(self, *keys_and_problem: str) -> None:
        *self.keys, problem = keys_and_problem
        super().__init__(problem)


class Outline(_Section):
    """A line, a zone or an ignored area. Only a zone has limits."""

    points: Any
    max_occupancy: Annotated[int, Field(ge=0, le=10**6)] | None = None
    max_dwell: Seconds | None = None

    @property
    def has_limits(self) -> bool:
        return self.max_occupancy is not None or self.max_dwell is not None


class CameraPlaces(_Section):
    """All that the page can change."""

    lines: dict[Name, Outline] = {}
    zones: dict[Name, Outline] = {}
    ignore: dict[Name, Outline] = {}

    @field_validator("lines", "zones", "ignore", mode="before")
    @classmethod
    def _by_name(cls, given: Any, info: ValidationInfo) -> Any:
        """Name those in a list, and take bare points for a place with no limits."""
        if not isinstance(given, dict):
            shapes = read_shapes(_numbers(given), _SHAPES[info.field_name or ""])
            given = {shape.name: shape.points for shape in shapes}
        return {
            name: one if isinstance(one, dict) else {"points": one} for name, one in given.items()
        }

    @field_validator("lines", "zones", "ignore")
    @classmethod
    def _checked(cls, outlines: dict[str, Outline], info: ValidationInfo) -> dict[str, Outline]:
        kind, checked = _SHAPES[info.field_name or ""], {}
        taken = [name for section in _SHAPES for name in info.data.get(section, ())]
        if len(taken) + len(outlines) > MOST_PLACES:
            raise ValueError(f"a camera has at most {MOST_PLACES} places")
        for name, outline in outlines.items():
            if name in taken:
                raise _WrongKey(name, "another place of this camera has that name")
            if outline.has_limits and kind != "zone":
                raise _WrongKey(name, "only a zone has limits")
            try:
                (shape,) = read_shapes({name: _numbers(outline.points)}, kind)
            except InputError as error:
                raise _WrongKey(name, str(error).removesuffix(", or a LabelMe file")) from None
            checked[name] = outline.model_copy(update={"points": shape.points})
        return checked

    def outlines(self) -> dict[str, tuple[str, Outline]]:
        """Return each one's kind and outline, by name."""
        return {
            name: (kind, outline)
            for kind, section in SECTIONS.items()
            for name, outline in getattr(self, section).items()
        }

    def counted(self) -> list[Place]:
        return read_places(_points(self.lines), _points(self.zones))

    def ignored(self) -> tuple[Polygon, ...]:
        return read_polygons(_points(self.ignore))


def _points(outlines: dict[str, Outline]) -> dict[str, Any]:
    return {name: outline.points for name, outline in outlines.items()}


def _numbers(given: Any) -> Any:
    """Turn the numbers in lists, which the file gives as text, into floats."""
    if isinstance(given, list | tuple):
        return [_numbers(item) for item in given]
    if not isinstance(given, str):
        return given
    if re.search(r"[^\W\d]", given):
        raise InputError("give the points as numbers, as in [384, 0, 384, 576]")
    return float(given) if re.fullmatch(r"[-+]?\d+\.?\d*", given) else given


class CameraSettings(CameraPlaces):
    source: SecretStr
    model: str = DEFAULT_MODEL
    min_height: Positive | None = None
    max_height: Positive | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    fps: Positive | None = None
    timeout: Seconds = DEFAULT_TIMEOUT
    decoder: str = DEFAULT_DECODER
    scene: bool = True

    @field_validator("source")
    @classmethod
    def _source(cls, source: SecretStr, info: ValidationInfo) -> SecretStr:
        name = source.get_secret_value().strip()
        if is_url(name) or name.startswith("/dev/"):  # a device may be plugged in later
            return SecretStr(name)
        if not os.path.exists(path := _beside_file(name, info)) or path.is_dir():  # noqa: PTH110
            raise ValueError("it is neither a stream's URL, as in rtsp://..., nor a video file")
        return SecretStr(str(path))

    @field_validator("model")
    @classmethod
    def _model(cls, model: str, info: ValidationInfo) -> str:
        is_name = re.fullmatch(r"[\w-]+", model)
        return model if is_name else str(_existing(Path(model), info))


class MqttSettings(_Section):
    host: Host
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: File | None = None
    topic: Topic = "gpuped"
    discovery: Annotated[Topic | None, BeforeValidator(_off_is_none)] = "homeassistant"

    @model_validator(mode="after")
    def _has_name(self) -> Self:
        if self.password and not self.username:
            raise _WrongKey("password", "it needs a username")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.tls or self.ca_file is not None


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("give a time zone's name, as in Europe/Berlin") from None


class Settings(_Section):
    output: Annotated[Path, AfterValidator(_beside_file)]
    cameras: Annotated[dict[Name, CameraSettings], Field(min_length=1, max_length=MOST_CAMERAS)]
    mqtt: MqttSettings | None = None
    webhook: SecretStr | None = None
    snapshots: Annotated[Seconds | None, BeforeValidator(_off_is_none)] = None
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    token: SecretStr | None = None
    hosts: list[Host] = []

    @field_validator("webhook")
    @classmethod
    def _webhook(cls, url: SecretStr) -> SecretStr:
        read_url(url.get_secret_value())
        return url

    @field_validator("token")
    @classmethod
    def _token(cls, token: SecretStr) -> SecretStr:
        if len(token) < SHORTEST_TOKEN:
            raise ValueError(f"it needs {SHORTEST_TOKEN} characters or more")
        return token

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if self.hosts and not self.token:
            raise _WrongKey("hosts", "a service that is reached by another name needs a token")
        return self


def read_settings(document: Document, folder: Path) -> Settings:
    """Return what a file in `folder` says, or raise all its `Mistakes`."""
    try:
        return Settings.model_validate(document.values(), context=folder)
    except ValidationError as error:
        found = [Mistake(document.line_of(keys), keys, text) for keys, text in problems(error)]
        raise Mistakes(*found) from None


def problems(error: ValidationError) -> list[tuple[Keys, str]]:
    """Return the keys that lead to each problem, and the problem in plain words."""
    found: list[tuple[Keys, str]] = []
    for one in error.errors():
        cause = one.get("ctx", {}).get("error")
        keys = [key for key in (*one["loc"], *getattr(cause, "keys", ())) if key != "[key]"]
        problem = str(cause) if cause else _PROBLEMS.get(one["type"], one["msg"])
        found.append((keys, problem.replace("Input should", "it should")))
    return found


_PROBLEMS = {
    "missing": "it is missing",
    "too_short": "it is empty",
    "dict_type": "it needs names, each followed by a colon",
    "string_type": "it should be one value; put quotes round it",
    "string_pattern_mismatch": "it should be a bare name, with no scheme, port, login or wildcard",
}
