import pytest

from doorsight.edge.bundle.signing import sign, verify
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.errors import DoorsightError


def test_only_the_signed_bytes_and_the_right_key_verify(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    set_up_keys(ours)
    set_up_keys(theirs)
    signature = sign(b"manifest", ours / "signing.key")
    trusted = ours / "signing.pub"
    assert verify(b"manifest", signature, trusted)
    assert not verify(b"manifesT", signature, trusted)
    assert not verify(b"manifest", sign(b"manifest", theirs / "signing.key"), trusted)
    assert not any(verify(b"manifest", bad, trusted) for bad in (b"", signature[:-1], bytes(64), signature + b"\0"))
    trusted.write_bytes(b"\xef\xbb\xbf" + trusted.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(b"manifest", signature, trusted)


@pytest.mark.parametrize(
    ("action", "name", "sentence"),
    [
        ("verify", "absent", "Can't read the key"),
        ("verify", "signing.key", "not a public key"),
        ("verify", "front.door", "not a public key"),
        ("sign", "absent", "Can't read the key"),
        ("sign", "signing.pub", "not a signing key"),
    ],
)
def test_the_wrong_file_is_an_error(tmp_path, action, name, sentence):
    set_up_keys(tmp_path)
    with pytest.raises(DoorsightError, match=sentence):
        sign(b"", tmp_path / name) if action == "sign" else verify(b"", b"", tmp_path / name)
