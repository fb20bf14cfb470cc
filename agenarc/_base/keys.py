"""Keys that AgenArc makes for itself, and what is encrypted with one."""

import base64
import hmac
import os
from contextlib import suppress
from pathlib import Path

_NONCE_LENGTH = 12


def key_in(file: Path | None) -> bytes:
    """Reads a key, or makes it for its owner alone. If none can be kept, it gives a passing one."""
    fresh = base64.urlsafe_b64encode(os.urandom(32))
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
    """Encrypts text."""
    from cryptography.fernet import Fernet  # slow to import, and most runs hold no secret

    return Fernet(key).encrypt(text.encode(errors="surrogatepass")).decode()


def unseal(sealed: str, key: bytes) -> str | None:
    """Gives the text back, or None if another key sealed it."""
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Fernet(key).decrypt(sealed.encode()).decode(errors="surrogatepass")
    except (InvalidToken, ValueError):
        return None


def encrypt_file(content: bytes, key: str) -> bytes:
    """Unlike `seal`, gives the same bytes each time, so that a new recording shows no change."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = hmac.digest(key_for("nonce", key), content, "sha256")[:_NONCE_LENGTH]
    return nonce + AESGCM(key_for("file", key)).encrypt(nonce, content, None)


def decrypt_file(encrypted: bytes, key: str) -> bytes | None:
    """Gives the file back, or None if it was changed or has another key."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce, rest = encrypted[:_NONCE_LENGTH], encrypted[_NONCE_LENGTH:]
    try:
        return AESGCM(key_for("file", key)).decrypt(nonce, rest, None)
    except (InvalidTag, ValueError):
        return None


def key_for(purpose: str, key: str) -> bytes:
    """Derives a key for one use. Stored tapes depend on each `purpose`."""
    return hmac.digest(os.fsencode(key), purpose.encode(), "sha256")
