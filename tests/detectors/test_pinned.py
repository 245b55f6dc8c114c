"""No change moves a shipped model's boxes by accident, or a released file's at all."""

import pytest

from gpuped.detectors import load_model, shipped_models
from gpuped.io.model_file import write_model
from tests.pinned import FOLDER, boxes_of, read_boxes

RELEASED = sorted(FOLDER.glob("version-*/*.safetensors"))


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_gives_its_pinned_boxes(name):
    assert boxes_of(name) == read_boxes(FOLDER / "shipped" / f"{name}.json")


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_its_boxes_even_once_saved_again(path, tmp_path):
    expected = read_boxes(path.with_suffix(".json"))
    assert all(expected)
    assert boxes_of(path) == expected
    write_model(load_model(path), tmp_path / "again")
    assert boxes_of(tmp_path / "again") == expected
    assert load_model(tmp_path / "again").provenance == load_model(path).provenance != {}
