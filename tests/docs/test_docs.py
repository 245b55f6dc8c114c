"""The manual's examples run, and its links lead somewhere. test_recipes.py has that page's."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from typer.main import get_command

from gpuped.cli import app
from gpuped.training import cascade, driver, tuning
from tests import labelled_sets as sets
from tests.figures import RECIPE
from tests.footage import PERSON, crop, save_video

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name, and a recipe that adapts to them in seconds."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cascade, "ADAPTATION", RECIPE)
    monkeypatch.setattr(tuning, "TUNING", tuning.Tuning(steps=(3, 3), samples=20))
    monkeypatch.setattr(driver, "LEAST_TO_ADAPT", 2)
    monkeypatch.setattr(driver, "_check_gain", lambda *_: None)  # four copies teach nothing
    Image.fromarray(crop()).save("photo.jpg")
    save_video(tmp_path / "clip.mp4", [crop()] * 2)
    for number in range(4):
        sets.save(tmp_path / f"my-camera/{number}.png", crop())
        labels = sets.voc_text("", [PERSON], crop().shape)
        sets.save(tmp_path / f"my-camera/{number}.xml", labels)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        if page.stem != "recipes"
        for number, code in enumerate(blocks(page, "python"))
    ],
)
def test_python_examples_run(code, folder, request):
    if "cupy" in code:
        request.getfixturevalue("real_card")
    if "Simulator" in code:
        request.getfixturevalue("checking_simulator")
    exec(code, {})


@each_page
def test_commands_parse(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    group = get_command(app)
    for line in re.findall(r"(?m)^(?:\.venv/bin/)?gpuped (.*)", text):
        name, *arguments = shlex.split(line, comments=True)
        assert group.commands[name].make_context(name, arguments).args == []


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)
