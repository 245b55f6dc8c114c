"""`gpuped info`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from gpuped.cli.options import JsonOption
from gpuped.cli.terminal import print_table


def info(
    device: Annotated[
        str | None,
        typer.Option(
            "--device", "-d", metavar="D", help="Check this device.  [default: all cards]"
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show devices, models and versions, and why a GPU is not in use.

    Each card is checked against the CPU on a tiny picture. A failed check gives exit status 1.
    """
    from gpuped.detectors import model_path, shipped_models
    from gpuped.devices.cache import cache_folder
    from gpuped.diagnostics import machine

    checked = [machine.check_device(device)] if device else machine.check_cards()
    devices = dict.fromkeys([machine.check_device("cpu"), *checked])
    models = {name: model_path(name).stat().st_size for name in shipped_models()}
    versions, cache = machine.versions(), str(cache_folder())
    if as_json:
        report = {"devices": [asdict(status) for status in devices], "model_bytes": models}
        print(json.dumps(report | {"versions": versions, "cache": cache}, indent=2))
    else:
        print_table(
            ["device", "hardware", "state"], [(s.device, s.description, s.note) for s in devices]
        )
        print_table(
            ["model", "size"], [(name, f"{size / 1e6:.1f} MB") for name, size in models.items()]
        )
        print_table(["software", "version"], [*versions.items(), ("compiled code is in", cache)])
    # Having no GPU at all is no failure, unless one was asked for.
    if any(not status.usable and (device or status.device != "cuda") for status in checked):
        raise typer.Exit(1)
