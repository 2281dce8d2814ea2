"""Calls to the model and to tools. All that comes back is masked here."""

import http.client
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from urllib.parse import urlsplit

from config import Config, Endpoint, Tool
from redact import Redactor
from store import Function, Message, ToolCall

TIMEOUT = 300  # seconds of silence

# A gate is held while a request is written, and raises if it must not be.
Gate = Callable[[], AbstractContextManager[None]]


class CallError(Exception):
    def __init__(self, message: str, *, transient: bool) -> None:
        super().__init__(message)
        self.transient = transient


class Upstream:
    def __init__(self, config: Config, redactor: Redactor) -> None:
        self.config = config
        self.mask = redactor.mask

    def ask_model(self, gate: Gate, messages: list[Message], tools: list[Tool]) -> Message:
        """Return the model's whole reply, or raise CallError."""
        request = {"model": self.config.model_name, "stream": True, "messages": messages}
        if tools:
            request["tools"] = [
                {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.schema}}
                for t in tools
            ]
        with self.post(gate, self.config.model, json.dumps(request), {}) as response:
            status = response.status
            if status != 200:
                detail = response.read().decode(errors="replace")
                raise self.failure(f"the model answered {status}: {detail}", transient=status == 429 or status >= 500)
            try:
                return self.read_reply(response)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise self.failure("the model's stream is malformed", transient=False) from None

    def read_reply(self, response: http.client.HTTPResponse) -> Message:
        chunks: list[str] = []
        calls: dict[int, ToolCall] = {}
        for line in response:
            if not line.startswith(b"data: {") or not line.endswith(b"\n"):
                continue
            event = json.loads(line.removeprefix(b"data: "))
            if "error" in event:
                raise self.failure(f"the model reported: {event['error']['message']}", transient=False)
            for choice in event["choices"]:
                chunks.append(choice["delta"].get("content") or "")
                for piece in choice["delta"].get("tool_calls", []):
                    blank = ToolCall(id="", type="function", function=Function(name="", arguments=""))
                    call = calls.setdefault(piece["index"], blank)
                    call["id"] += piece.get("id", "")
                    call["function"]["name"] += piece["function"].get("name", "")
                    call["function"]["arguments"] += piece["function"].get("arguments", "")
                if choice.get("finish_reason"):
                    return self.reply(chunks, list(calls.values()), choice["finish_reason"])
        raise self.failure("the model's reply ended early", transient=True)

    def reply(self, chunks: list[str], calls: list[ToolCall], finish_reason: str) -> Message:
        if calls and finish_reason == "length":
            raise self.failure("the model's tool calls were cut short", transient=False)
        # Join first and mask second, so that no secret hides across two chunks (RED-5).
        message = Message(role="assistant", content=self.mask("".join(chunks)))
        for call in calls:
            name, arguments = self.mask(call["function"]["name"]), self.mask(call["function"]["arguments"])
            masked = ToolCall(
                id=self.mask(call["id"]), type="function", function=Function(name=name, arguments=arguments)
            )
            message.setdefault("tool_calls", []).append(masked)
        return message

    def call_tool(self, gate: Gate, tool: Tool, arguments: str, key: str) -> str:
        """Return the tool's result or refusal, or raise CallError if there is neither."""
        headers = {"Idempotency-Key": key} if tool.effect == "keyed" else {}
        with self.post(gate, tool.endpoint, arguments, headers) as response:
            if response.status // 100 not in (2, 4):
                raise self.failure(f"{tool.name} answered {response.status}", transient=True)
            return self.mask(response.read().decode(errors="replace"))

    @contextmanager
    def post(self, gate: Gate, to: Endpoint, body: str, headers: dict[str, str]) -> Iterator[http.client.HTTPResponse]:
        # Unlike urllib, http.client follows no redirect (RED-8). Nor does it resend (REC-13).
        url = urlsplit(to.url)
        headers = {"Authorization": f"Bearer {to.credential}", "Content-Type": "application/json", **headers}
        try:
            with closing(http.client.HTTPConnection(url.netloc, timeout=TIMEOUT)) as connection:
                connection.connect()
                with gate():
                    connection.request("POST", url.path, body.encode(errors="replace"), headers)
                with connection.getresponse() as response:
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise self.failure(f"the connection broke: {error}", transient=True) from None

    def failure(self, message: str, *, transient: bool) -> CallError:
        # Services like to quote the credential that they reject (RED-3).
        return CallError(self.mask(message), transient=transient)
