"""Bugs in redaction."""

import re
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from itertools import islice

from config import Caller
from redact import MASK, Redactor
from server import Handler
from service import Object, Service, canonical
from store import Message, Run, ToolCall
from upstream import CallError, Upstream


class SecretScrubbedLater(Service):
    def submit(self, caller: Caller, key: str, request: Object) -> tuple[Run, bool]:
        with self.store.lock:
            spool = self.config.data_dir / "incoming"
            spool.write_text(canonical(request))
            try:
                return super().submit(caller, key, request)
            finally:
                spool.unlink()


class KeyStoredPlain(Service):
    def scope(self, caller: Caller, agent: str, key: str) -> str:
        return " ".join([self.digest([caller.tenant, caller.subject, agent]), key])


class ComparedAfterMasking(Service):
    def fingerprint(self, request: Object) -> str:
        return self.digest(canonical(request, self.mask))


class ChunksMaskedApart(Upstream):
    def reply(self, chunks: list[str], calls: list[ToolCall], finish_reason: str) -> Message:
        return {**super().reply(chunks, calls, finish_reason), "content": "".join(map(self.mask, chunks))}


class SecretInError(Upstream):
    def failure(self, message: str, *, transient: bool) -> CallError:
        return CallError(message, transient=transient)


class SecretInLog(Handler):
    def log_message(self, format: str, *args: object) -> None:
        BaseHTTPRequestHandler.log_message(self, format, *args)


class Base64Missed(Redactor):
    def base64_spellings(self, secret: bytes) -> Iterator[str]:
        return iter([])


class Base64OffsetMissed(Redactor):
    def base64_spellings(self, secret: bytes) -> Iterator[str]:
        return islice(super().base64_spellings(secret), 2)


class CutSecretMissed(Redactor):
    def find(self, text: str) -> Iterator[tuple[int, int]]:
        return ((start, end) for start, end in super().find(text) if text[start:end] in self.needles)


class DigestsMasked(Redactor):
    def mask(self, text: str) -> str:
        return re.sub("[0-9a-f]{32,}", MASK, super().mask(text))
