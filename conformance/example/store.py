"""Runs and seals: what the journal's records add up to."""

import secrets
import threading
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from journal import Journal

State = Literal["queued", "running", "unknown", "succeeded", "failed", "cancelled"]


class Function(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: Function


class Message(TypedDict):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]


class Error(TypedDict):
    code: str
    message: str


class Change(TypedDict, total=False):
    state: State
    attempt: int
    error: Error
    message: Message
    sent: bool


# The four records. What must happen together is in one record, as a record is
# on the disk whole or not at all.


class Created(TypedDict):
    kind: Literal["created"]
    digest_key: str


class Admitted(TypedDict):
    kind: Literal["admitted"]
    id: str
    tenant: str
    subject: str
    agent: str
    key: str  # this and the next are keyed digests, as either may hold a secret
    request: str
    tools: list[str]
    prompt: list[Message]


class Changed(TypedDict):
    kind: Literal["changed"]
    id: str
    change: Change


class Sealed(TypedDict):
    kind: Literal["sealed"]
    tenant: str
    agent: str
    reason: str
    at: str


Record = Created | Admitted | Changed | Sealed


@dataclass
class Run:
    id: str
    admitted: Admitted
    messages: list[Message]
    state: State = "queued"
    attempt: int = 1
    error: Error | None = None
    sent: bool = False  # the next tool call may have gone out

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def finished(self) -> bool:
        return self.state in ("succeeded", "failed", "cancelled")

    def next_tool_call(self) -> ToolCall | None:
        """Return the first call of the model's last reply that has no result."""
        for answered, message in enumerate(reversed(self.messages)):
            if message["role"] != "tool":
                return next(iter(message.get("tool_calls", [])[answered:]), None)
        return None


class Store:
    """Hold `lock` to read, and from a check until the commit that rests on it."""

    def __init__(self, journal: Journal[Record]) -> None:
        self.journal = journal
        self.lock = threading.Condition()
        self.digest_key = b""
        self.runs: dict[str, Run] = {}
        self.keys: dict[str, Run] = {}
        self.seals: dict[tuple[str, str], Sealed] = {}
        for record in journal.load():
            self.replay(record)
        if not self.digest_key:
            self.commit(Created(kind="created", digest_key=secrets.token_hex()))

    def replay(self, record: Record) -> None:
        """Recovery has no logic of its own, so it cannot disagree with the running server."""
        self.apply(record)

    def commit(self, record: Record) -> None:
        """The disk first, then memory: whatever anyone can see is already durable."""
        with self.lock:
            self.journal.append(record)
            self.apply(record)
            self.lock.notify_all()

    def change(self, run: Run, change: Change) -> None:
        """Change a run, unless it has finished (REC-5)."""
        with self.lock:
            if not run.finished:
                self.commit(Changed(kind="changed", id=run.id, change=change))

    def apply(self, record: Record) -> None:
        if record["kind"] == "created":
            self.digest_key = bytes.fromhex(record["digest_key"])
        elif record["kind"] == "admitted":
            self.runs[record["id"]] = self.keys[record["key"]] = Run(record["id"], record, [*record["prompt"]])
        elif record["kind"] == "changed":
            run, change = self.runs[record["id"]], record["change"]
            run.state = change.get("state", run.state)
            run.attempt = change.get("attempt", run.attempt)
            run.error = change.get("error", run.error)
            run.sent = change.get("sent", run.sent)
            if "message" in change:
                run.messages.append(change["message"])
        else:
            self.seals[record["tenant"], record["agent"]] = record
            for run in self.runs.values():
                if self.ends(record, run):
                    run.state, run.error = "cancelled", Error(code="agent_sealed", message="the agent was sealed")

    def ends(self, seal: Sealed, run: Run) -> bool:
        """A seal's own record cancels the runs, so no crash can come between the two (SEAL-6, SEAL-8)."""
        return not run.finished and (run.admitted["tenant"], run.admitted["agent"]) == (seal["tenant"], seal["agent"])
