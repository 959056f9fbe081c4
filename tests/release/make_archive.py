"""Makes v0.1.0.tar.xz: a site as release 0.1.0 left it, and what that release read from it.

    python tests/release/make_archive.py CHECKOUT_OF_a9a5719

The faces are drawn, the networks are written by hand, and the keys guard nothing. The archive stands for files that
users already have, so when a test of it fails, mend the product and leave the archive alone.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import msgspec
import numpy as np
import onnx.parser

ARCHIVE = Path(__file__).resolve().with_name("v0.1.0.tar.xz")
PEOPLE = {"Ada": 1, "Grace": 2, "Zoë Ng": 3}
GRACE_DISGUISED, STRANGER = 4, 5
SIDE, RADII = 112, (50, 54)
GROUND = (120, 90, 60)

SETTINGS = """\
door = "front"
bind = "tcp://127.0.0.1:5556"
state = "state"
threads = 1
trusted_key = "keys/signing.pub"
metrics = "127.0.0.1:9464"

[camera]
source = "clip.mkv"
rotation = 0
width = 640
height = 480
fps = 10
timeout = 5

[watch]
region = [0, 0, 1, 1]
min_face = 40
away = 2.5

[collect]
enabled = true
max_megabytes = 50
max_days = 36500

[bus]
keys = "keys/front.door"
keep_days = 90
catchup_port = 5557

[relay]
endpoints = ["front=tcp://127.0.0.1:5556"]
keys = "keys/relay.client"
pin = 17
active_high = true
board = "pi"
pulse_seconds = 2
max_age_seconds = 1.5
timezone = "UTC"
trust_clock = true

[[relay.allow]]
people = ["Ada", "Zoë Ng"]

[[relay.allow]]
everyone = true
doors = ["front"]
hours = ["Mon-Fri 08:00-18:00"]
until = 2099-12-31

[mqtt]
endpoints = ["tcp://127.0.0.1:5556"]
keys = "keys/mqtt.client"
host = "127.0.0.1"
port = 1883
tls = false
username = "door"
password_file = "mqtt.password"
prefix = "doorsight"
discovery_prefix = "homeassistant"
max_age_seconds = 2
"""

# The brightness of 8 x 8 cells, less their mean.
EMBEDDER = """
<ir_version: 10, opset_import: ["" : 17]>
tiny (float[1, 3, 112, 112] image) => (float[1, 64] feature) {
    gray = ReduceMean<axes = [1]>(image)
    cells = AveragePool<kernel_shape = [14, 14], strides = [14, 14]>(gray)
    row = Flatten(cells)
    level = ReduceMean<axes = [1]>(row)
    feature = Sub(row, level)
}
"""


def face(person, shot=0):
    """A reddish oval with blotches that are the person's own."""
    own, light = np.random.default_rng(person), np.random.default_rng([person, shot])
    blotches = cv2.resize(35 * own.standard_normal((8, 8)) + 4 * light.standard_normal((8, 8)), (SIDE, SIDE))
    skin = np.clip(blotches, -70, 70)[..., None] + (80, 120, 180)
    oval = cv2.ellipse(np.zeros((SIDE, SIDE, 1), np.uint8), (SIDE // 2, SIDE // 2), RADII, 0, 0, 360, 1, -1)
    return np.where(oval, skin, GROUND).astype(np.uint8)


def scene(crop, left):
    picture = np.full((288, 384, 3), GROUND, np.uint8)
    picture[:, :60], picture[:50] = (60, 140, 40), (200, 120, 110)
    picture[90 : 90 + SIDE, left : left + SIDE] = crop
    return picture


def save(name, image):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(name, image, [cv2.IMWRITE_JPEG_QUALITY, 70] if name.endswith(".jpg") else [])


def film(name, images):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 10, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()


def detector():
    """With YuNet's outputs: every cell of the coarsest level reports the one reddish oval."""
    from edge.embedder import TEMPLATE
    from export.graphs import assemble
    from export.layers import Writer

    writer = Writer("prelu")
    node, constant = writer.node, writer.constant

    def total(x):
        return node("ReduceSum", x, constant([2, 3], np.int64))

    def blank(stride):
        return node("Mul", node("MaxPool", red, kernel_shape=[stride] * 2, strides=[stride] * 2), constant(0))

    def places(zeros):
        ones = node("Add", zeros, constant(1))
        axes = (node("Squeeze", constant(axis, np.int64)) for axis in (3, 2))
        return node("Concat", *(node("CumSum", ones, axis, exclusive=1) for axis in axes), axis=1)

    redness = node("Conv", "input", constant(np.reshape([-1, 0, 1], (1, 3, 1, 1))), constant([-20]))
    red = node("HardSigmoid", redness, alpha=1.0, beta=0.0)
    area, pixels = node("Add", total(red), constant(1)), places(blank(1))
    center = node("Div", total(node("Mul", pixels, red)), area)
    side = node("Mul", node("Sqrt", area), constant(SIDE / np.sqrt(np.pi * np.prod(RADII)) / 32))
    offset = node("Sub", node("Div", center, constant(32)), places(blank(32)))
    sure = node("Add", blank(32), node("Min", node("Sub", area, constant(100)), constant(5)))
    size = node("Add", blank(32), node("Log", node("Mul", side, constant(0.9))))
    marks = [node("Add", offset, node("Mul", side, constant(mark.reshape(2, 1, 1)))) for mark in TEMPLATE / SIDE - 0.5]
    levels = [node("Add", blank(stride), constant(np.full((16, 1, 1), -20))) for stride in (8, 16)]
    levels.append(node("Concat", sure, sure, offset, size, size, *marks, axis=1))
    describe = onnx.helper.make_tensor_value_info
    outputs = [describe(node("Transpose", level, perm=[0, 2, 3, 1]), 1, [1, None, None, 16]) for level in levels]
    image = describe("input", 1, [1, 3, "height", "width"])
    return assemble(writer.nodes, writer.constants, [image], outputs).SerializeToString()


def in_forms(role, side, layer, finish, outputs):
    from export.layers import ACTIVATIONS, Writer, written_forms

    forms = {name: Writer(name) for name in ACTIVATIONS}
    for writer in forms.values():
        finish(writer, writer.layer("image", layer))
    return written_forms(role, forms, side, outputs)


def whole_picture_graphs():
    """The detector, EMBEDDER in several forms, and liveness networks that call every face a fake."""
    from export.layers import Layer

    def cells(writer, gray):
        row = writer.node("Flatten", writer.node("AveragePool", gray, kernel_shape=[14, 14], strides=[14, 14]))
        writer.node("Sub", row, writer.node("ReduceMean", row, axes=[1]))

    def logits(writer, x):
        writer.node("Flatten", writer.node("GlobalAveragePool", x))

    gray = Layer(np.full((1, 3, 1, 1), 1 / 3), np.zeros(1), np.full(1, 0.25))
    fake = Layer(np.full((3, 3, 1, 1), 1e-3), np.array([8.0, 0, 1]), np.full(3, 0.25))
    graphs = {"detector": detector()} | in_forms("embedder", SIDE, gray, cells, 64)
    for growth in (2.7, 4.0):
        graphs |= in_forms(f"liveness-{growth}", 80, fake, logits, 3)
    return graphs


def lay_out_inputs():
    for name, person in PEOPLE.items():
        save("people/Grace/1.jpg" if name == "Grace" else f"people/{name}.jpg", face(person))
        save(f"visitors/{name}/1.jpg", face(person, 1))
    for person in range(100, 200):
        for shot in range(2):
            save(f"generic/{person}/{shot}.jpg", cv2.resize(face(person, shot), (56, 56)))
    for person in range(200, 203):
        save(f"strangers/{person}.jpg", face(person))
    save("photo.jpg", face(PEOPLE["Ada"], 2))
    save("scene.jpg", scene(face(PEOPLE["Grace"], 2), 140))
    film("clip.mkv", [face(PEOPLE["Ada"], shot) for shot in range(10, 16)])
    film("print.mkv", [scene(face(PEOPLE["Grace"], 3), 120 + 4 * step) for step in range(10)])
    onnx.save(onnx.parser.parse_model(EMBEDDER), "tiny.onnx")
    Path("tiny.toml").write_text('channels = "rgb"\nmean = 0\nstd = 1\n')
    Path("doorsight.toml").write_text(SETTINGS, encoding="utf-8")
    Path("mqtt.password").write_text("made up\n")


def make_site():
    import doorsight
    from edge.bundle import load_bundle
    from edge.bus.keys import set_up_keys
    from edge.models import Models
    from edge.settings import load_settings
    from export.bundle import write_bundle
    from trainer.answers import Answer, write_answers

    def train(**more):
        recipe = {"features": "tiny.onnx", "generic": "generic", "cropped": True, "fpir": 0.02}
        return doorsight.train("people", "door.bundle", sign="keys/signing.key", **recipe, **more).record

    def run(bundle, camera):
        door = {"keys": "keys/front.door", "trusted_key": "keys/signing.pub", "state": "state", "collect": True}
        doorsight.run(bundle, camera, bind="tcp://127.0.0.1:*", **door)

    def approach(person):
        """The folder that the door collects when this person comes."""
        before = set(Path("state/sightings").iterdir())
        film("../visit.mkv", [face(person, shot) for shot in range(20, 45)])
        run("door.bundle", "../visit.mkv")
        (folder,) = set(Path("state/sightings").iterdir()) - before
        return folder.name

    lay_out_inputs()
    load_settings(Path("doorsight.toml"))
    set_up_keys(Path("keys"))
    train()
    first = load_bundle("door.bundle")
    models = Models(first.models.extractor, whole_picture_graphs())
    write_bundle(Path("older.bundle"), models, first.classifier, sign_key=Path("keys/signing.key"))
    run("older.bundle", "print.mkv")

    train()
    folders = {person: approach(person) for person in (*PEOPLE.values(), GRACE_DISGUISED, STRANGER)}
    shutil.copytree("state/sightings", "sightings")
    unasked = train(sightings="sightings")
    ids = {
        person: tuple(key for key, spot in unasked.sightings.items() if spot.file.parent.name == folder)
        for person, folder in folders.items()
    }
    # The first two answers go against what the trainer does unasked, so obeying them shows.
    yes, no, nobody = ids[GRACE_DISGUISED], ids[PEOPLE["Zoë Ng"]], ids[STRANGER]
    learned = {sighting for person in unasked.people for sighting in person.learned}
    assert set(no) <= learned and not set(yes) & learned
    write_answers(Path("people"), [Answer("Grace", yes=yes), Answer("Zoë Ng", no=no), Answer(None, no=nobody)])
    train(sightings="sightings")
    run("door.bundle", "clip.mkv")

    def reading(bundle, photos):
        recognizer = doorsight.Recognizer(bundle)
        return {
            "inspect": doorsight.inspect(bundle, trusted_key="keys/signing.pub"),
            "faces": {str(photo): recognizer.identify(photo) for photo in photos},
        }

    probes = ["photo.jpg", *sorted(Path().glob("visitors/*/*")), *sorted(Path().glob("strangers/*"))]
    expected = {
        "door.bundle": reading("door.bundle", probes),
        "older.bundle": reading("older.bundle", ["scene.jpg"]),
        "events": list(doorsight.read_journal("state")),
        "approaches": {name: folders[person] for name, person in PEOPLE.items()},
        "answers": {"Grace": yes, "no one": no + nobody},
    }
    assert {event.type for event in expected["events"]} == {"recognized", "unknown", "spoof"}
    Path("expected.json").write_bytes(msgspec.json.format(msgspec.json.encode(expected)))
    # The record has the absolute path of a user's own model. The test puts its folder there.
    record = Path("door.bundle.record.json")
    record.write_text(record.read_text().replace(json.dumps(str(Path.cwd()))[1:-1], "@SITE@"))


def main(checkout):
    sys.path.insert(0, str(Path(checkout).resolve()))
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("DOORSIGHT_MODELS", None)
        os.environ.update(XDG_CACHE_HOME=scratch, ORT_DISABLE_TELEMETRY="1")
        (site := Path(scratch, "site")).mkdir()
        os.chdir(site)
        make_site()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for file in sorted(filter(Path.is_file, Path().rglob("*"))):
                member = tarfile.TarInfo(file.as_posix())
                member.size, member.mode = file.stat().st_size, 0o600
                with file.open("rb") as content:
                    archive.addfile(member, content)


if __name__ == "__main__":
    main(*sys.argv[1:])
