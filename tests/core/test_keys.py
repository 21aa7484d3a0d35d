import base64
import random

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from agentspec import InputError, Notice, VerificationError
from agentspec.core import keys
from agentspec.core.keys import SigningKey, parse_public_key, public_key, verify_bytes, verify_signed
from tests.core import generate

# From the did:key specification: the last byte of a seed that is otherwise zero.
VECTORS = {
    0: "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp",
    1: "did:key:z6MkjchhfUsD6mmvni8mCdXHw216Xrm9bQe2mBH1P5RDjVJG",
    2: "did:key:z6MknGc3ocHs3zdPiJbnaaqDi58NGb4pk1Sp9WxWufuXSdxf",
    3: "did:key:z6MkvqoYXQfDDJRv8L4wKzxYeuKyVZBfi9Qo6Ro8MiLH3kDQ",
    5: "did:key:z6MkwYMhwTvsq376YBAcJHy3vyRWzBgn5vKfVqqDCgm7XVKU",
}
KEY = SigningKey(bytes(range(32)))


def test_did_key_vectors():
    assert {last: SigningKey(bytes(31) + bytes([last])).did for last in VECTORS} == VECTORS
    public = "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"
    assert public_key(VECTORS[0]).hex() == public
    assert parse_public_key(f" {public.upper()}\n") == VECTORS[0]


def test_another_library_verifies_a_signature():
    signed = KEY.signed({"b": 1.0, "a": "é"})
    other = Ed25519PublicKey.from_public_bytes(public_key(KEY.did))
    other.verify(base64.b64decode(signed["signature"]), '{"a":"é","b":1}'.encode())
    verify_signed(KEY.did, signed)
    for did, document in ((VECTORS[0], signed), (KEY.did, signed | {"b": 2})):
        with pytest.raises(VerificationError):
            verify_signed(did, document)


def test_a_signature_has_one_spelling():
    good = KEY.sign({})
    spare_bits = good[:-3] + chr(ord(good[-3]) + 1) + "=="
    assert base64.b64decode(spare_bits) == base64.b64decode(good)
    for other in (spare_bits, good[:-2], good + "\n", " " + good, good + "é", good[4:], ""):
        with pytest.raises(VerificationError):
            verify_bytes(KEY.did, b"{}", other)


def test_a_key_of_small_order_verifies_nothing():
    identity = b"\1" + bytes(31)
    with pytest.raises(VerificationError):
        verify_bytes(keys.did_from_public_key(identity), b"", base64.b64encode(identity + bytes(32)).decode())


def test_a_secret_is_read_back_and_never_shown():
    assert SigningKey.from_secret(KEY.reveal() + "\n").did == KEY.did
    with pytest.raises(InputError, match="private key was given") as public:
        parse_public_key(KEY.reveal())
    with pytest.raises(InputError) as private:
        SigningKey.from_secret(KEY.reveal() + "0")
    assert KEY.reveal()[-20:] not in f"{KEY} {KEY!r} {public.value} {private.value}"


def test_without_pynacl_only_a_holder_of_the_secret_verifies(monkeypatch):
    monkeypatch.setattr(keys, "_nacl", lambda: None)
    with pytest.warns(Notice, match="HMAC"):
        key = SigningKey.generate()
    did, signed = key.did, key.signed({"a": 1})
    verify_signed(did, signed)
    del key
    with pytest.raises(VerificationError, match="holder of the secret"):
        verify_signed(did, signed)


def test_a_damaged_did_is_refused_or_is_the_one_name_of_another_key():
    rng = random.Random(2)
    refused = 0
    for _ in range(3000):
        at = rng.randrange(56)
        swapped = KEY.did[:at] + rng.choice("019AIOZlz") + KEY.did[at + 1 :]
        text = rng.choice((swapped, generate.damaged_text(rng, KEY.did)))
        try:
            did = parse_public_key(text)
        except InputError:
            refused += 1
        else:
            assert keys.did_from_public_key(public_key(did)) == did == text.strip()
    assert 1000 < refused < 2900
