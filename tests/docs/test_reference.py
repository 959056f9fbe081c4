"""The commands and scripts that the manual shows are run, on a small site with the manual's file names."""

import os
import re
import runpy
import shlex
import shutil
from fractions import Fraction
from typing import get_args

import click
import pytest

import doorsight as api
from doorsight.cli import main
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.events import EventType, Hint
from doorsight.edge.settings import Settings, load_settings
from tests.support.bundles import write_bundle
from tests.support.footage import clips_by_person, enroll, first_frame
from tests.support.manual import DOCS, PAGES, ROOT, blocks, read
from tests.support.photographs import doorsight, face, film, portrait, save, scene

WITH_REAL_DOORS = {"set-up-a-door.md", "every-week.md", "access-panel.md"}  # Tests with real doors run these.
# These serve until they are stopped, or reach for hardware, a broker, a door or an installed service. They are parsed
# here, and run by their own tests. The demo takes no argument that could go wrong.
ONLY_PARSED = {"admin", "demo", "doctor", "listen", "mqtt", "relay", "review", "sync"}


def shown_commands(pages):
    """The arguments of each `doorsight ...` line, once."""
    commands = {}
    for page in pages:
        for line in "".join(blocks(read(page), "sh", "")).splitlines():
            if shown := re.match(r"(?:.* sudo )?doorsight (.*?)(?: [|>&].*)?$", line):
                commands.setdefault(tuple(shlex.split(shown[1], comments=True)), page.name)
    return [pytest.param(list(words), id=f"{page}: {' '.join(words)}") for words, page in commands.items()]


RUN_HERE = shown_commands(page for page in PAGES if page.name not in WITH_REAL_DOORS)


@pytest.fixture(scope="module")
def original_site(tmp_path_factory, model_folder):
    site = tmp_path_factory.mktemp("site")
    for name, person in {"Ada": 1, "Ada Novak": 5, "Grace": 9}.items():
        save(site / "people" / f"{name}.jpg", portrait(person))
        save(site / "visitors" / name / "1.jpg", portrait(person, 1))
        save(site / "sightings" / f"{person}.jpg", portrait(person, 2))
    for person in range(10, 40):
        save(site / "strangers" / f"{person}.jpg", portrait(person, 3))
        for shot in range(2):
            save(site / "generic" / f"{person}/{shot}.jpg", portrait(person, shot))
    save(site / "photo.jpg", portrait(1, 1))
    film(site / "clip.mkv", [scene((face(5, 1), 60 + 2 * step, 30, 1.5)) for step in range(8)])
    set_up_keys(site / "keys")
    api.train(site / "people", site / "door.bundle", models=model_folder, liveness=False)
    api.run(site / "door.bundle", site / "clip.mkv", bind="tcp://127.0.0.1:*", state=site / "state")
    (site / "doorsight.toml").touch()
    return site


@pytest.fixture
def site(original_site, tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(shutil.copytree(original_site, tmp_path / "site"))
    monkeypatch.setenv("DOORSIGHT_MODELS", str(model_folder))


def at_the_site(words, endpoint):
    """A clip stands in for the camera, a free port for the door's, and the site for an installed door's folders."""
    words = [re.sub(r"^/var/lib/doorsight", "state", word).removeprefix("/etc/doorsight/") for word in words]
    assert not any(os.path.isabs(word) or word.startswith("~") for word in words), "this would leave the site"  # noqa: PTH117
    extra = {
        "run": ["--camera", "clip.mkv", "--bind", endpoint],
        "bench": ["--camera", "clip.mkv", "--seconds", "0.5"],
    }
    return words + extra.get(words[0], [])


@pytest.mark.parametrize("words", shown_commands(PAGES))
def test_a_command_has_the_flags_that_are_shown(words):
    command = main.get_command(click.Context(main), words[0])
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words[1:])
    assert not left_over


def test_the_help_lists_every_command_once_under_its_job():
    modules = sorted(file.stem for file in (ROOT / "doorsight/commands").glob("[!_]*.py"))
    shown = doorsight("--help").stdout.partition("Try it:")[2]
    assert sorted(re.findall(r"^  (\w+)  ", shown, re.MULTILINE)) == modules
    assert "Run at a door:\n  run " in shown and "..." not in shown


@pytest.mark.parametrize("words", [shown for shown in RUN_HERE if shown.values[0][0] not in ONLY_PARSED])
def test_a_command_runs_as_shown(words, site, endpoint):
    if any(word.endswith(".onnx") for word in words):
        pytest.skip("tests/export/test_custom.py runs it")
    result = doorsight(*at_the_site(words, endpoint))
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    "script", blocks(read("reference/python.md"), "python"), ids=lambda script: script.split("\n")[2]
)
def test_a_script_runs_as_shown(script, site, endpoint, capsys):
    exec(script.replace("tcp://127.0.0.1:5556", endpoint), {})
    assert capsys.readouterr().out


def test_the_example_for_own_frames_opens_for_a_live_member(data, models, networks, tmp_path, monkeypatch, capsys):
    clips = clips_by_person(data)
    photos = {"Ada": first_frame(clips["b"][0]), "Bo": first_frame(clips["a"][0])}
    write_bundle(tmp_path / "door.bundle", models, enroll(networks, photos))
    shutil.copy(clips["b"][1], tmp_path / "clip.mkv")
    monkeypatch.chdir(tmp_path)
    (script,) = blocks(read("reference/own-frames.md"), "python")
    exec(script, {})
    assert capsys.readouterr().out == "Open for Ada\n"


@pytest.mark.parametrize("page", sorted((DOCS / "reference").glob("*.md")), ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    current = runpy.run_path(str(DOCS / "generate.py"))["current"]
    assert read(page) == current(read(page)), "run python docs/generate.py"


def test_every_type_of_event_and_hint_is_explained():
    assert all(f"| `{kind}` |" in read("reference/events.md") for kind in get_args(EventType))
    assert all(f"`{hint}`" in read("reference/door.md") for hint in get_args(Hint))


@pytest.mark.parametrize("example", [example for page in PAGES for example in blocks(read(page), "toml")])
def test_settings_load_as_shown(example, tmp_path):
    (tmp_path / "door.toml").write_text(example)
    assert load_settings(tmp_path / "door.toml") != Settings()


def test_the_pages_that_code_and_scripts_name_exist():
    folders = ("benchmarks", "doorsight", "edge", "export", "firmware_scripts", "trainer")
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".sh", ".toml")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and not [page for page in named if not (ROOT / page).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target


def test_the_table_of_constants_has_the_codes_values():
    page = read(ROOT / "docs/evidence/constants.md")
    source = "".join(read(file) for folder in ("edge", "trainer") for file in (ROOT / folder).rglob("*.py"))
    listed = re.findall(r"`([A-Z_]+)` (-?[\d./]*\d)", page)
    assert f"These {len(listed)} named numbers" in page
    for name, value in listed:
        in_code = re.findall(rf"^{name} = (-?[\d.]+(?: / \d+)?)", source, re.MULTILINE)
        assert Fraction(value) in [Fraction(number.replace(" ", "")) for number in in_code], name
