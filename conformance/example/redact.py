"""Masks known secrets, in each encoding of RED-4."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Sequence

MASK = "[REDACTED]"

# An encoder may escape any character or leave it be, so these spellings cannot
# be listed. The text is decoded instead.
ESCAPES: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (re.compile(r"%[0-9a-fA-F]{2}"), lambda escape: chr(int(escape[1:], 16))),
    (re.compile(r'\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'), lambda escape: json.loads(f'"{escape}"')),
]


class Redactor:
    def __init__(self, secrets: list[str]) -> None:
        self.needles = {needle for secret in secrets for needle in self.spellings(secret)}

    def spellings(self, secret: str) -> list[str]:
        digits = secret.encode().hex()
        return [secret, digits, digits.upper(), *self.base64_spellings(secret.encode())]

    def base64_spellings(self, secret: bytes) -> Iterator[str]:
        # Base64 takes three bytes at a time, so there is a spelling for each
        # offset. Characters that share bits with a neighbour are left off.
        for offset, first in (0, 0), (1, 2), (2, 3):
            for encode in base64.b64encode, base64.urlsafe_b64encode:
                yield encode(bytes(offset) + secret).decode()[first : (offset + len(secret)) * 4 // 3]

    def mask(self, text: str) -> str:
        spans = sorted(
            (origin[start], origin[end]) for view, origin in self.views(text) for start, end in self.find(view)
        )
        pieces: list[str] = []
        done = 0
        for start, end in spans:
            if start >= done:
                pieces += text[done:start], MASK
            done = max(done, end)  # matches that overlap share one mask
        return "".join(pieces) + text[done:]

    def views(self, text: str) -> Iterator[tuple[str, Sequence[int]]]:
        """Yield the text and each decoding of it, with the place in the text of every character."""
        yield text, range(len(text) + 1)
        for pattern, decode in ESCAPES:
            view = ""
            origin: list[int] = []
            done = 0
            for match in pattern.finditer(text):
                view += text[done : match.start()] + decode(match[0])
                origin += range(done, match.start() + 1)
                done = match.end()
            if done:
                yield view + text[done:], [*origin, *range(done, len(text) + 1)]

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of each secret. Half is enough, since a text may be cut short (RED-5)."""
        for needle in self.needles:
            half = needle[: len(needle) // 2]
            start = text.find(half)
            while start >= 0:
                yield start, start + next(n for n in range(len(needle), 0, -1) if text.startswith(needle[:n], start))
                start = text.find(half, start + 1)
