"""The commands and scripts that the manual shows are run, on a small site with the manual's file names."""

import os
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import click
import pytest

import doorsight as api
from doorsight.cli import main
from doorsight.edge.bus.keyring import set_up_keys
from tests.support.photographs import doorsight, face, film, portrait, save, scene

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These serve until they are stopped, or reach for hardware, a broker, a door or an installed service. They are parsed
# here, and run by their own tests. The demo takes no argument that could go wrong.
ONLY_PARSED = {"demo", "doctor", "listen", "mqtt", "open", "relay", "resume", "review", "suspend", "sync"}
ONLY_PARSED |= {"backup", "restore"}  # they reach outside the site, and ask for a passphrase


def blocks(page, language):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for kind, text in found if kind in language]


def shown_commands():
    """The arguments of each `doorsight ...` line, once."""
    commands = {}
    for page in PAGES:
        for line in "".join(blocks(page, ("sh", "console", ""))).replace("\\\n", "").splitlines():
            if shown := re.match(r"(?:\$ )?(?:sudo )?(?:\S*/bin/)?doorsight (.*?)(?: [|>&].*)?$", line):
                commands.setdefault(tuple(shlex.split(shown[1], comments=True)), page.name)
    return [pytest.param(list(words), id=f"{page}: {' '.join(words)}") for words, page in commands.items()]


COMMANDS = shown_commands()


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
        "forget": ["--yes"],
    }
    return words + extra.get(words[0], [])


@pytest.mark.parametrize("words", COMMANDS)
def test_a_command_has_the_flags_that_are_shown(words):
    command = main.get_command(click.Context(main), words[0])
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words[1:])
    assert not left_over


@pytest.mark.parametrize("words", [shown for shown in COMMANDS if shown.values[0][0] not in ONLY_PARSED])
def test_a_command_runs_as_shown(words, site, endpoint):
    if any(word.endswith(".onnx") for word in words):
        pytest.skip("it needs the reader's own model")
    result = doorsight(*at_the_site(words, endpoint))
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    "script", blocks(ROOT / "docs/python.md", ("python",)), ids=lambda script: script.split("\n")[2]
)
def test_a_script_runs_as_shown(script, site, endpoint, capsys):
    exec(script.replace("tcp://127.0.0.1:5556", endpoint), {})
    assert capsys.readouterr().out


def test_the_reference_has_every_command_and_flag():
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/commands.md").read_text(), re.M | re.S))
    for name in main.list_commands(click.Context(main)):
        options = [p for p in main.get_command(click.Context(main), name).params if isinstance(p, click.Option)]
        missing = [o.name for o in options if not any(flag in sections[name] for flag in o.opts + o.secondary_opts)]
        assert not missing, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target
