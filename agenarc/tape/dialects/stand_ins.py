"""Fixed values that a script gives in place of a provider's counts, vectors, models and times."""

import hashlib
import math
import re
from collections.abc import Iterable

TAPE_HOST = "tape.invalid"
"""The host of a request that is sent to the tape itself. No resolver answers for it."""
TAPE_URL = f"http://{TAPE_HOST}"
SCRIPTED_MODEL = "tape"
"""The one model that a script lists."""
CREATED, CREATED_AS_TEXT = 1_700_000_000, "2023-11-14T22:13:20Z"
"""The time on every made-up reply."""
_MOST_DIMENSIONS = 16_384


def estimate_tokens(texts: Iterable[str]) -> int:
    """Counts words, not bytes, so that a folder's name or an id in a prompt changes nothing."""
    return tokens_for(len(" ".join(texts).split()))


def tokens_for(words: int) -> int:
    return max(1, words * 4 // 3)


def embedding_of(text: str, dimensions: int) -> list[float]:
    """Makes a unit vector from a text's words, so that texts which share words lie close."""
    vector = [0.0] * min(max(dimensions, 1), _MOST_DIMENSIONS)
    # Scripts without spaces, such as Chinese, count by the character.
    for word in re.findall(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+", text.casefold()) or [text]:
        digest = hashlib.sha256(word.encode(errors="replace")).digest()
        for start in range(0, 16, 4):  # in several places, so that one collision means little
            vector[int.from_bytes(digest[start : start + 4]) % len(vector)] += 1
    length = math.sqrt(sum(value * value for value in vector))
    return [value / length for value in vector]
