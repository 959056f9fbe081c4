import hashlib
import re
import shutil
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from itertools import chain, count, islice, repeat

import av
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from doorsight.edge.cameras import live, stream
from doorsight.edge.cameras.frame import CameraError
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.network import NetworkCamera
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.sources import open_camera
from tests.support.cameras import MjpegCamera, RtspCamera, TlsFront
from tests.support.programs import free_port

PASSWORD = "50%41 o/f?f#@+\\é"


@pytest.fixture(scope="module")
def devices(encode, tmp_path_factory):
    """Cameras by kind, each started when it is first asked for."""
    started = {}

    def device(kind):
        if kind == "rtsp" and not shutil.which("mediamtx"):
            pytest.skip("mediamtx is not installed")
        if kind not in started:
            folder, is_digest = tmp_path_factory.mktemp(kind), kind == "digest"
            web = MjpegCamera(PASSWORD, snapshots=kind != "mjpeg", digest=is_digest)
            started[kind] = RtspCamera(folder, PASSWORD) if kind == "rtsp" else web
            started[kind].plug(encode("a.mkv", "-bf", 0))
        return started[kind]

    yield device
    for camera in started.values():
        camera.unplug()


def frames_of(source, demand=None, **settings):
    settings = {"username": "viewer", "password": PASSWORD, "timeout": 10} | settings
    return closing(NetworkCamera(CameraSettings(source, **settings), 1, demand or Demand()).frames())


def shape_of(source, **settings):
    with frames_of(source, **settings) as frames:
        return next(frames).image.shape[:2]


def bare(device):
    scheme, rest = device.source.split("://")
    return f"{scheme}://{rest.partition('@')[2]}"


@pytest.mark.parametrize("kind", ["rtsp", "mjpeg", "snapshot", "digest"])
def test_a_password_works_as_typed_or_encoded_in_the_url(devices, kind):
    assert shape_of(bare(devices(kind))) == (96, 128)
    assert shape_of(devices(kind).source, username=None, password=None, aspect="2:1") == (96, 192)
    with pytest.raises(CameraError, match="refuses the login"):
        shape_of(devices(kind).source, password="wrong")


@pytest.mark.parametrize("password", ["se/cret", "se#cret", "se?cret", "se[cret"])
def test_a_password_that_breaks_the_url_is_refused_with_the_remedy(password):
    with pytest.raises(CameraError, match="username and password") as error:
        open_camera(CameraSettings(f"rtsp://viewer:{password}@127.0.0.1/door"))
    assert "cret" not in str(error.value)


def test_each_failure_is_named_for_its_cause(devices):
    web = f"127.0.0.1:{devices('snapshot').port}"
    for source, cause in {
        f"http://{web}/": "web page",
        f"http://{web}/other path": "no stream at that path",
        f"https://{web}/stream": "TLS with the camera failed",
        f"http://127.0.0.1:{free_port()}/": "Connection refused",
        f"rtsp://127.0.0.1:{free_port()}/": "Connection refused",
    }.items():
        with pytest.raises(CameraError, match=cause):
            shape_of(source)


def test_snapshots_are_polled_no_faster_than_asked_and_decoded_only_when_looked_at(devices):
    with frames_of(devices("snapshot").source, fps=5) as frames:
        began, polled = time.monotonic(), list(islice(frames, 4))
    assert polled[-1].time - began >= 0.6
    assert not any(frame.is_converted for frame in polled)
    assert len({frame.image.tobytes() for frame in polled}) == 4


@pytest.mark.parametrize("kind", ["rtsp", "mjpeg"])
def test_a_change_of_shape_is_followed_within_a_connection(kind, encode, tmp_path):
    if kind == "mjpeg":
        device, shapes = MjpegCamera(PASSWORD), {(96, 128), (128, 96)}
        device.plug(encode("wide.mkv"), encode("tall.mkv", size="96x128"))
    elif shutil.which("mediamtx"):
        device, shapes = RtspCamera(tmp_path, PASSWORD), {(96, 128), (128, 96), (96, 192)}
        forms = ["scale=128:96,setsar=1", "scale=96:128,setsar=1", "scale=96:96,setsar=2"]
        parts = [encode("a.h264", "-vf", form, "-bf", 0).read_bytes() for form in forms]
        (joined := tmp_path / "joined.h264").write_bytes(b"".join(parts))
        subprocess.run(
            ["ffmpeg", "-v", "error", "-r", "20", "-i", joined, "-c", "copy", tmp_path / "a.nut"], check=True
        )
        device.plug(tmp_path / "a.nut")
    else:
        pytest.skip("mediamtx is not installed")
    try:
        with frames_of(device.source) as frames:
            assert {frame.image.shape[:2] for frame in islice(frames, 65)} == shapes
    finally:
        device.unplug()


def test_only_a_network_stream_loads_pyav():
    code = "import sys, doorsight.edge.daemon, doorsight.edge.cameras.network; sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


class Identity:
    """A key and its certificate, signed by itself or by `issuer`."""

    def __init__(self, folder, name, issuer=None, address=None, days=30, key=None):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.now(timezone.utc)
        validity = now - timedelta(days=9), now + timedelta(days=days)
        builder = x509.CertificateBuilder(signer.name, self.name, self.key.public_key(), 1, *validity)
        extensions = [x509.SubjectKeyIdentifier.from_public_key(self.key.public_key())]
        extensions += [x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.key.public_key())]
        if name == "authority":
            builder = builder.add_extension(x509.BasicConstraints(True, None), True)
            extensions += [x509.KeyUsage(*[False] * 5, True, *[False] * 3)]
        if address:
            extensions += [x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])]
        for extension in extensions:
            builder = builder.add_extension(extension, False)
        pem = builder.sign(signer.key, hashes.SHA256()).public_bytes(Encoding.PEM)
        self.fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem.decode())).hexdigest()
        self.certificate, self.file = folder / f"{self.fingerprint}.crt", folder / f"{self.fingerprint}.pem"
        self.certificate.write_bytes(pem)
        self.file.write_bytes(self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + pem)


@pytest.fixture(params=["rtsp", "mjpeg"])
def secured(request, devices):
    """The picture's shape through TLS, from a camera that shows these identities in turn, and then the last."""

    def secured(*identities, **settings):
        device, files = devices(request.param), [identity.file for identity in identities]
        with TlsFront(device.port, chain(files, repeat(files[-1]))) as front:
            return shape_of(bare(device).replace("://", "s://").replace(str(device.port), str(front.port)), **settings)

    return secured


def test_a_cameras_own_certificate_is_refused_until_it_is_pinned(secured, tmp_path):
    own = Identity(tmp_path, "IP Camera")
    with pytest.raises(CameraError, match=f'self.signed.*fingerprint = "{own.fingerprint}"'):
        secured(own)
    assert secured(own, fingerprint=own.fingerprint) == (96, 128)
    with pytest.raises(CameraError, match="another certificate"):
        secured(Identity(tmp_path, "IP Camera"), fingerprint=own.fingerprint)


def test_a_certificate_from_the_makers_authority_can_be_pinned_as_a_browser_shows_it(secured, tmp_path):
    issued = Identity(tmp_path, "camera", Identity(tmp_path, "authority"), "192.0.2.64")
    assert secured(issued, fingerprint=bytes.fromhex(issued.fingerprint).hex(":").upper()) == (96, 128)


def test_a_ca_file_vouches_only_for_a_current_certificate_of_that_address(secured, tmp_path):
    authority = Identity(tmp_path, "authority")
    trusting = {"ca_file": authority.certificate}
    assert secured(Identity(tmp_path, "camera", authority, "127.0.0.1"), **trusting) == (96, 128)
    with pytest.raises(CameraError, match="another name"):
        secured(Identity(tmp_path, "camera", authority, "192.0.2.64"), **trusting)
    with pytest.raises(CameraError, match=r"expired.*clock"):
        secured(Identity(tmp_path, "camera", authority, "127.0.0.1", days=-1), **trusting)


def test_the_connection_that_carries_the_video_is_verified_too(secured, tmp_path):
    authority = Identity(tmp_path, "authority")
    real, other = Identity(tmp_path, "camera", authority, "127.0.0.1"), Identity(tmp_path, "camera", None, "127.0.0.1")
    with pytest.raises(CameraError):
        secured(real, other, ca_file=authority.certificate)
    with pytest.raises(CameraError):
        secured(real, real, other, fingerprint=real.fingerprint)


def test_trust_that_could_not_work_is_refused_at_the_start(tmp_path):
    with pytest.raises(CameraError, match="as PEM"):
        open_camera(CameraSettings("rtsps://127.0.0.1:1/", ca_file=tmp_path / "absent.pem"))
    with pytest.raises(CameraError, match="protects nothing"):
        open_camera(CameraSettings("rtsp://127.0.0.1:1/", fingerprint="ab" * 32))
    with pytest.raises(ValueError, match="64 hexadecimal"):
        CameraSettings(fingerprint="ab")


@pytest.mark.parametrize("kind", ["snapshot", "digest"])
def test_a_wrong_password_is_tried_once_and_then_only_after_minutes(devices, kind, until, monkeypatch):
    monkeypatch.setattr(live, "STUCK_SECONDS", 0)  # a pause must not pass for a driver that hangs
    device = devices(kind)
    device.failed_logins = 0
    with closing(open_camera(CameraSettings(device.source, password="wrong", timeout=0.5))) as camera:
        end = time.monotonic() + 2
        until(camera, lambda _: time.monotonic() > end)
    assert device.failed_logins == 1 and "lock this machine out" in camera.problem
    assert min(live.LOGIN_RETRY_SECONDS) >= 60


def test_an_rtsp_camera_that_asks_for_sha_256_gets_it_or_is_named():
    logins = []

    class Camera(socketserver.BaseRequestHandler):
        def handle(self):
            while asked := self.request.recv(4096).decode():
                logins.extend(re.findall("Authorization: (.*)", asked))
                number = re.search(r"CSeq: \d+", asked)[0]
                challenge = 'WWW-Authenticate: Digest realm="c", nonce="n", algorithm=SHA-256'
                self.request.sendall(f"RTSP/1.0 401 Unauthorized\r\n{number}\r\n{challenge}\r\n\r\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        with pytest.raises(CameraError) as error:
            shape_of(f"rtsp://127.0.0.1:{server.server_address[1]}/door")
        server.shutdown()
    expected = (1, False) if stream.KNOWS_SHA_DIGESTS else (0, True)
    assert (len(logins), "algorithm to MD5" in str(error.value)) == expected


def test_a_pinned_certificate_that_cannot_work_is_named(devices, tmp_path):
    device = devices("rtsp")
    for identity, cause in [
        (Identity(tmp_path, "192.0.2.64"), "only an IP address"),
        (Identity(tmp_path, "camera", key=rsa.generate_private_key(65537, 1024)), "too weak.*RSA-2048"),
    ]:
        with TlsFront(device.port, repeat(identity.file)) as front, pytest.raises(CameraError, match=cause):
            shape_of(f"rtsps://127.0.0.1:{front.port}/door", fingerprint=identity.fingerprint)


def test_a_late_key_frame_is_waited_for_and_one_that_never_comes_is_named(encode):
    """Each packet stands for a second, and the stream is joined just after a key frame."""

    def first_picture(key_frame_every):
        options = ("-vf", "loop=2:20", "-g", key_frame_every, "-sc_threshold", 0, "-bf", 0)
        with av.open(encode("a.mkv", *options)) as video:
            next(video.demux())
            return next(stream.decode_stream(video, CameraSettings(), 1, Demand(), count().__next__))

    assert first_picture(17).time == 17
    with pytest.raises(CameraError, match="no key frame"):
        first_picture(50)
