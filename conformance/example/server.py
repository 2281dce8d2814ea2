"""The HTTP API of CONFORMANCE.md, and the start of the process."""

import hmac
import json
import os
import re
import socketserver
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, unquote

from config import Caller, Config
from journal import Journal, StorageError
from redact import Redactor
from runner import Runner
from service import Object, RefusalError, Service
from store import Store
from upstream import Upstream

MAX_BODY = 4 << 20


def without_repeats(members: list[tuple[str, object]]) -> Object:
    if len(result := dict(members)) < len(members):
        raise ValueError("a member is repeated")
    return result


def not_json(constant: str) -> object:
    raise ValueError(f"{constant} is not JSON")


class Handler(BaseHTTPRequestHandler):
    """Serves one request, on a thread of its own."""

    server: "Server"

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # a client that leaves changes nothing (REC-7)
            try:
                self.route(self.read_body())
            except RefusalError as refusal:
                self.reply(refusal.status, refusal.body)
            except RecursionError:
                self.reply(400, {"status": 400, "code": "invalid_request", "detail": "the body is nested too deeply"})
            except StorageError as error:
                self.reply(503, {"status": 503, "code": "storage_failed", "detail": str(error)})

    do_POST = do_GET  # noqa: N815 - the base class picks the name

    def route(self, body: bytes) -> None:
        service = self.server.service
        path, _, query = self.path.partition("?")
        if path == "/healthz":
            return self.reply(200, {})
        caller, wait = self.authenticate(), self.parse_wait(query)
        match self.command, *map(unquote, path.split("/")[1:]):
            case "POST", "v1", "runs":
                run, new = service.submit(caller, self.key(), self.parse(body))
                self.reply(201 if new else 200, service.show(run, wait), replayed=not new)
            case "GET", "v1", "runs":
                self.reply(200, service.list_runs(caller))
            case "GET", "v1", "runs", run_id:
                self.reply(200, service.show(service.find(caller, run_id), wait))
            case "POST", "v1", "runs", run_id, "cancel":
                self.reply(200, service.cancel(service.find(caller, run_id)))
            case "GET", "v1", "agents", name:
                self.reply(200, service.show_agent(caller, name))
            case "POST", "v1", "agents", name, "seal":
                self.reply(200, service.seal(caller, name, self.parse(body or b"{}")))
            case _:
                raise RefusalError(404, "not_found", "there is no such route")

    def read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,18}", length):
            raise RefusalError(400, "invalid_request", "Content-Length must be a number")
        left = int(length)
        if left <= MAX_BODY:
            return self.rfile.read(left)
        # To close on unread data would reset the connection and lose the reply.
        while chunk := self.rfile.read(min(left, 1 << 16)):
            left -= len(chunk)
        self.authenticate()
        raise RefusalError(413, "too_large", "the body is over 4 MiB")

    def authenticate(self) -> Caller:
        offered = self.headers.get("Authorization", "").encode()
        for token, caller in self.server.service.config.callers.items():
            if hmac.compare_digest(offered, f"Bearer {token}".encode()):
                return caller
        raise RefusalError(401, "unauthenticated", "send Authorization: Bearer and a known token")

    def key(self) -> str:
        if key := re.sub('^"(.*)"$', r"\1", self.headers.get("Idempotency-Key", "").strip()):
            return key
        raise RefusalError(400, "key_required", "send an Idempotency-Key")

    def parse_wait(self, query: str) -> int:
        if match := re.fullmatch("([0-9]{1,6})s", parse_qs(query).get("wait", ["0s"])[0]):
            return int(match[1])
        raise RefusalError(400, "invalid_request", "wait must be whole seconds, such as 30s")

    def parse(self, body: bytes) -> Object:
        with suppress(ValueError, ArithmeticError):
            value = json.loads(
                body.decode(), object_pairs_hook=without_repeats, parse_float=Decimal, parse_constant=not_json
            )
            if isinstance(value, dict):
                return value
        raise RefusalError(400, "invalid_request", "the body must be a JSON object that repeats no member")

    def reply(self, status: int, body: Object, *, replayed: bool = False) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if status < 400 else "application/problem+json")
        self.send_header("Content-Length", str(len(content)))
        if replayed:
            self.send_header("Idempotent-Replayed", "true")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing. The base class logs each path, and a path may hold a secret (RED-1)."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, service: Service) -> None:
        super().__init__(service.config.listen, Handler)
        self.service = service


def main() -> None:
    config = Config(Path(os.environ["CONFORM_SETUP"]))
    redactor = Redactor(config.known_secrets)
    store = Store(Journal(config.data_dir))
    runner = Runner(config, store, Upstream(config, redactor))
    runner.resume()
    # SIGTERM needs no handler: there is nothing to flush, so it may as well be a kill (REC-8).
    Server(Service(config, store, runner, redactor)).serve_forever()


if __name__ == "__main__":
    main()
