"""Keys that AgenArc makes for itself, and text that is sealed with one."""

import base64
import hmac
import os
from contextlib import suppress
from hashlib import shake_256
from pathlib import Path

_TAG_BYTES = 16


def key_in(file: Path | None) -> bytes:
    """Reads a key, or makes it for its owner alone. If none can be kept, it gives a passing one."""
    fresh = os.urandom(32).hex().encode()
    if file is None:
        return fresh
    with suppress(OSError):
        if not file.exists():
            _put_if_absent(file, fresh + b"\n")
        return file.read_bytes().strip() or fresh
    return fresh


def _put_if_absent(file: Path, content: bytes) -> None:
    """Links a whole file into place, so that processes which race all read the same one."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        os.link(draft, file)
    except OSError:
        if not file.exists():  # a file system without links
            draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def seal(text: str, key: bytes) -> str:
    """Encrypts text. Its HMAC both picks the key stream and proves it whole, as in SIV."""
    plain = text.encode(errors="surrogatepass")
    tag = _tag(plain, key)
    return base64.b64encode(tag + _masked(plain, tag, key)).decode()


def unseal(sealed: str, key: bytes) -> str | None:
    """Gives the text back, or None if another key sealed it."""
    raw = base64.b64decode(sealed)
    tag = raw[:_TAG_BYTES]
    plain = _masked(raw[_TAG_BYTES:], tag, key)
    is_whole = hmac.compare_digest(tag, _tag(plain, key))
    return plain.decode(errors="surrogatepass") if is_whole else None


def _tag(plain: bytes, key: bytes) -> bytes:
    return hmac.digest(key, b"tag" + plain, "sha256")[:_TAG_BYTES]


def _masked(data: bytes, tag: bytes, key: bytes) -> bytes:
    stream = shake_256(hmac.digest(key, b"stream" + tag, "sha256")).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
