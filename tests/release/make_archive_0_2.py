"""Makes v0.2.0.tar.xz: a site and its two doors as release 0.2.0 left them, a backup, and what that release read.

    python tests/release/make_archive_0_2.py CHECKOUT_OF_5689daa

The checkout needs its links: `make doorsight/edge doorsight/export doorsight/trainer`. As in make_archive.py, the faces
are drawn, the network is written by hand and the keys guard nothing. If a test of it fails, mend the product.

Ada has no row. Grace and Zoë Ng have limits. Bo was suspended with the command, and Cy in access.csv. Daniel was merged
into Dan, and Harry renamed to Hal. Eve and Finn were removed, Finn while suspended. Kay and Kim are twins.
Then the door "back" went offline, Ivy was suspended, and Gustav was erased.
"""

import os
import shutil
import sys
import tarfile
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import msgspec
import onnx.parser
from make_archive import EMBEDDER, face, film, save

ARCHIVE = Path(__file__).resolve().with_name("v0.2.0.tar.xz")
PASSPHRASE = "made up for the tests"
NAMES = ["Ada", "Grace", "Zoë Ng", "Bo", "Cy", "Dan", "Harry", "Eve", "Finn", "Gustav", "Ivy", "Kay"]
FACES = {name: number for number, name in enumerate(NAMES, 1)} | {"Grace disguised": 20, "stranger": 21, "courier": 22}
DOORS = ("front", "back")

TABLE = """\
name,status,doors,hours,from,until
*,,,Mon-Sun 06:00-23:00,,
Grace,,front,Mon-Fri 08:00-18:00,,
Grace,,back,Sat 22:00-02:00,,
Zoë Ng,,,,2031-03-27,2031-03-30
Bo,,front,,,
Cy,suspended,,,,
Daniel,,back,,,
Harry,,,Tue 10:00-12:00,,
Eve,,back,Wed 09:00-17:00,,
Gustav,,front,,,
"""

SETTINGS = """\
door = "{door}"
bind = "{endpoint}"
state = "state"
threads = 1
trusted_key = "keys/signing.pub"
trust_clock = true
bus = {{ keys = "keys/{door}.door", keep_days = 36500 }}
collect = {{ enabled = true, max_days = 36500 }}

[relay]
endpoints = ["{door}={endpoint}"]
keys = "keys/relay.client"
command = ["true"]
recordings = true
max_age_seconds = 10
allow = [{{ everyone = true }}]
"""


def lay_out_inputs():
    for name in NAMES:
        save("people/Grace/1.jpg" if name == "Grace" else f"people/{name}.jpg", face(FACES[name]))
    save("people/Daniel.jpg", face(FACES["Dan"], 5))
    save("people/Kim.jpg", face(FACES["Kay"], 5))
    for name in ("Ada", "Grace", "Zoë Ng"):
        save(f"visitors/{name}/1.jpg", face(FACES[name], 1))
    for person in range(100, 200):
        for shot in range(2):
            save(f"generic/{person}/{shot}.jpg", cv2.resize(face(person, shot), (56, 56)))
    for person in range(200, 203):
        save(f"strangers/{person}.jpg", face(person))
    save("photo.jpg", face(FACES["Ada"], 2))
    film("clip.mkv", [face(FACES["Ada"], shot) for shot in range(10, 16)])
    onnx.save(onnx.parser.parse_model(EMBEDDER), "tiny.onnx")
    Path("tiny.toml").write_text('channels = "rgb"\nmean = 0\nstd = 1\n')
    Path("people/access.csv").write_text(TABLE, encoding="utf-8")


def moments():
    """Every 50 minutes for nine days, in which the site's clocks go forward."""
    start = datetime(2031, 3, 24, tzinfo=timezone.utc)
    return [start + timedelta(minutes=50 * step) for step in range(260)]


def admissions(bundle):
    """For each name and door, a 1 for each moment at which they may enter. The last is for a door with no clock."""
    from doorsight.edge.bundle.format import read_manifest

    manifest = read_manifest(Path(bundle))[1]
    times = [moment.astimezone(ZoneInfo(manifest.access.timezone)) for moment in moments()]

    def marks(name, door):
        return "".join("0" if manifest.access.objection(name, door, now) else "1" for now in [*times, None])

    return {name: {door: marks(name, door) for door in DOORS} for name in manifest.gallery.people}


def make_site():
    import doorsight
    from doorsight.trainer.data.answers import Answer, write_answers
    from tests.support.doors import Board

    def visit(board, *visitors):
        for visitor in visitors:
            first = 100 * (1 + DOORS.index(board.name))
            film("../visit.mkv", [face(FACES[visitor], first + shot) for shot in range(25)])
            before = set(board.state.glob("sightings/*"))
            doorsight.run(board.bundle, "../visit.mkv", config=board.config)
            for folder in set(board.state.glob("sightings/*")) - before:
                approaches[f"{visitor} at {board.name}"] = folder.name

    def sightings_of(visitor):
        folder = approaches[f"{visitor} at front"]
        return [key for key, spot in site.record.sightings.items() if spot.file.parent.name == folder]

    approaches = {}
    lay_out_inputs()
    doorsight.set_up_keys("keys", doors=DOORS)
    doorsight.train(features="tiny.onnx", generic="generic", cropped=True, fpir=0.02, threads=1)
    site = doorsight.Site()
    site.access.set_timezone("Europe/Berlin")
    doorsight.keep_history(36500)
    # These are the answers that `pick` gives about real twins. Drawn ones are never alike enough to be asked about.
    photos = {identity.name: tuple(identity.faces) for identity in site.record.identities}
    apart = [Answer("Kay", no=photos["Kim"]), Answer("Kim", no=photos["Kay"]), Answer("Kim", photos=photos["Kim"])]
    write_answers(Path("people"), apart)
    site.rename("Daniel", "Dan", same_person=True)
    site.train()

    front, back = (Board(Path.cwd(), door) for door in DOORS)
    for board in (front, back):
        board.config.write_text(SETTINGS.format(door=board.name, endpoint=board.endpoint))
    visit(front, "Ada", "Grace", "Zoë Ng", "Harry", "Eve", "Gustav", "Cy", "Grace disguised", "stranger", "courier")
    visit(back, "Dan", "Gustav")
    with front.running(), back.running(), front.relay():
        doors = doorsight.Doors(timeout=30)
        while not doors.sync().doors[1].relays:
            pass
        doors.open("front")
        assert doors.sync().ok
        site.train()
        site.answer("Grace", yes=sightings_of("Grace disguised"))
        site.answer("Zoë Ng", no=sightings_of("Zoë Ng"))
        site.answer(None, no=sightings_of("stranger"))
        site.answer(None, ignore=sightings_of("courier"))
        site.rename("Harry", "Hal")
        site.access.suspend("Bo")
        site.access.suspend("Finn")
        site.remove("Eve")
        site.remove("Finn")
        assert doors.sync().ok

    visit(back, "Ivy", "Gustav")  # The site has yet to fetch these.
    site.access.suspend("Ivy")
    site.forget("Gustav")
    with front.running():
        doorsight.Doors(timeout=5).sync()

    expected = {
        "moments": moments(),
        "admissions": admissions("door.bundle"),
        "admissions at back": admissions(back.bundle),
        "people": [(member.name, member.id, member.state) for member in site.people()],
        "history": list(doorsight.history()),
        "pending": {report.name: report.pending for report in doors.known()},
        "journals": {board.name: list(doorsight.read_journal(board.state)) for board in (front, back)},
        "approaches": approaches,
        "answers": {visitor: sightings_of(visitor) for visitor in ("Grace disguised", "Zoë Ng", "stranger", "courier")},
        "inspect": doorsight.inspect("door.bundle", trusted_key="keys/signing.pub"),
    }
    Path("../expected.json").write_bytes(msgspec.json.format(msgspec.json.encode(expected)))
    # A backup can't be compressed, so the generic faces would be most of the archive. The tests put them back.
    Path("generic").rename("../generic")
    Path("generic").mkdir()
    doorsight.backup("../site.backup", PASSPHRASE)
    Path("../generic").replace("generic")
    Path("../visit.mkv").unlink()


def main(checkout):
    checkout = str(Path(checkout).resolve())
    sys.path.insert(0, checkout)
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("DOORSIGHT_MODELS", None)
        os.environ.update(XDG_CACHE_HOME=f"{scratch}/cache", ORT_DISABLE_TELEMETRY="1", PYTHONPATH=checkout)
        site = Path(scratch, "site")
        site.mkdir()
        os.chdir(site)
        make_site()
        os.chdir(scratch)
        shutil.rmtree("cache")
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for file in sorted(filter(Path.is_file, Path().rglob("*"))):
                member = tarfile.TarInfo(file.as_posix())
                member.size = file.stat().st_size
                member.mode = 0o600
                with file.open("rb") as content:
                    archive.addfile(member, content)


if __name__ == "__main__":
    main(*sys.argv[1:])
