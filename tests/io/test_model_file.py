import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gpuped.detectors import load_model, model_path, shipped_models
from gpuped.errors import ModelError
from gpuped.io import model_file
from gpuped.io.model_file import write_model

GOOD = model_path("cascade")
WHOLE = "first.proposers.0."


def rewrite(path, change, sign=True):
    """Save the default model with a change, and with a checksum that agrees if `sign`."""
    with safe_open(GOOD, "numpy") as file:
        header = json.loads(file.metadata()["gpuped"])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    checksum = header.pop("sha256")
    change(header, arrays)
    header["sha256"] = model_file._digest(header, arrays) if sign else checksum
    save_file(arrays, path, {"gpuped": json.dumps(header)})


def tensors(path):
    return {name: array.tobytes() for name, array in load_file(path).items()}


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_models_are_small_and_survive_a_round_trip(name, tmp_path):
    write_model(load_model(name), tmp_path / "copy")
    write_model(load_model(tmp_path / "copy"), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "copy").read_bytes()
    assert tensors(tmp_path / "copy") == tensors(model_path(name))
    assert model_path(name).stat().st_size < 10**7


@pytest.mark.parametrize(
    "content",
    [b"", b"\x80\x04a pickle", GOOD.read_bytes()[:-7], GOOD.read_bytes()[:-1] + b"\x55"],
    ids=["empty", "pickle", "truncated", "one byte changed"],
)
def test_damaged_files_are_named(content, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(ModelError, match=r"mine .* damaged"):
        load_model(tmp_path / "mine")


def test_another_programs_safetensors_is_refused(tmp_path):
    save_file({"weight": np.zeros(3)}, tmp_path / "net")
    with pytest.raises(ModelError, match="another program"):
        load_model(tmp_path / "net")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(format_version=3), "version 3.*upgrade"),
        (lambda header, _: header.update(method="yolo"), "'yolo', is unknown"),
        (lambda header, _: header["settings"].update({f"{WHOLE}window.rows": 28}), "do not match"),
        (lambda header, _: header["settings"].update({f"{WHOLE}window.rows": "30"}), "wrong type"),
        (lambda header, _: header["settings"].update({"calibration.slope": -1}), "slope"),
        (lambda _, arrays: arrays.pop(f"{WHOLE}trees.leaves"), f"lacks '{WHOLE}trees.leaves'"),
        (lambda _, arrays: arrays[f"{WHOLE}trees.splits"].fill(99), "outside the window"),
        (
            lambda _, arrays: arrays.update({f"{WHOLE}trees.floors": np.zeros(2, "i4")}),
            "wrong shape",
        ),
        (lambda _, arrays: arrays[f"{WHOLE}boxes.weights"].fill(30_000), "overflows"),
        (lambda _, arrays: arrays["judges.1.trees.scoring.splits"].fill(99), "outside the window"),
        (lambda header, _: header["settings"].update({"judges": 3}), "lacks 'judges.2"),
        (lambda header, _: header["settings"].update({"judges.0.window.rows": 30}), "do not match"),
    ],
)
def test_unsafe_contents_are_refused(change, cause, tmp_path):
    rewrite(tmp_path / "model", change)
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "model")


def test_edited_settings_fail_the_checksum(tmp_path):
    rewrite(tmp_path / "model", lambda header, _: header["settings"].clear(), sign=False)
    with pytest.raises(ModelError, match="checksum"):
        load_model(tmp_path / "model")


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(ModelError, match=r"cascad is neither .*\(conv-hot, cascade"):
        load_model("cascad")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError):
        write_model(replace(load_model("cascade"), provenance={"x": object()}), tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
