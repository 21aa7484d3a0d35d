"""The signatures that let a memory, a sprint or a skill be shown alone."""

from dataclasses import asdict

from agentspec.core.canonical import Json, canonical
from agentspec.core.errors import InputError, VerificationError
from agentspec.core.keys import ED25519, HMAC, SigningKey, is_hmac, parse_public_key, verify_bytes
from agentspec.profile.models import Memory, SignedEnvelope

_MEMORY_FIELDS = ("id", "content", "category", "confidence", "source", "created_at")


def _memory_statement(record: Json) -> Json:
    return {name: record[name] for name in _MEMORY_FIELDS}


def _record_statement(record: Json, agent: str) -> Json:
    unsigned = record.copy()
    unsigned.pop("signature", None)
    return {"agent": agent, "record": unsigned}


def envelope_for(record: Json, key: SigningKey) -> Json:
    signature = key.sign(_memory_statement(record))
    return {"memory_id": record["id"], "signer": key.did, "algorithm": key.algorithm, "signature": signature}


def check_envelope(record: Json, envelope: Json, signer: str, is_plain: bool = False) -> None:
    expected = (record["id"], signer, HMAC if is_hmac(signer) else ED25519)
    if (envelope["memory_id"], envelope["signer"], envelope["algorithm"]) != expected:
        raise VerificationError(f"the envelope of memory {record['id']} names another memory or signer")
    statement = canonical(_memory_statement(record), is_plain)
    verify_bytes(signer, statement, envelope["signature"], "a memory's signature")


def signed_record(record: Json, agent: str, key: SigningKey) -> Json:
    """Sign a portfolio entry or a skill proof."""
    return record | {"signature": key.sign(_record_statement(record, agent))}


def check_record(record: Json, agent: str, signer: str, what: str, is_plain: bool = False) -> None:
    verify_bytes(signer, canonical(_record_statement(record, agent), is_plain), record["signature"], what)


def generate_keypair() -> tuple[SigningKey, str]:
    """Return a new private key and its public name, a did:key. The key is not stored."""
    key = SigningKey.generate()
    return key, key.did


def sign_memory(memory: Memory, private_key: SigningKey | str) -> SignedEnvelope:
    """Sign a memory's id, content, category, confidence, source and time of creation."""
    key = (
        SigningKey.from_secret(private_key.partition(".")[0]) if isinstance(private_key, str) else private_key
    )
    return SignedEnvelope(**envelope_for(memory.to_record(), key))


def verify_memory(memory: Memory, envelope: SignedEnvelope, signer: str | None = None) -> bool:
    """Return whether the memory is unchanged since `signer` signed it.

    Without `signer` this shows integrity only: the key comes from the envelope, and anyone can make one.
    An HMAC envelope verifies only while this process holds its secret.
    """
    expected = envelope.signer if signer is None else parse_public_key(signer)
    try:
        check_envelope(memory.to_record(), asdict(envelope), expected)
    except (VerificationError, InputError):
        return False
    return True
