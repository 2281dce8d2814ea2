"""Takes each run, on a thread of its own, from where its records end to a state of rest."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from config import Config, Tool
from journal import StorageError
from store import Change, Error, Message, Run, Store, ToolCall
from upstream import CallError, Upstream

T = TypeVar("T")

TRIES = 3
PAUSE = 0.05  # seconds between tries, of a call or of a write


class StoppedError(Exception):
    """A cancel or a seal has ended the run."""


class Runner:
    def __init__(self, config: Config, store: Store, upstream: Upstream) -> None:
        self.config = config
        self.store = store
        self.upstream = upstream

    def resume(self) -> None:
        """Take up whatever the last process left unfinished (REC-3)."""
        for run in self.store.runs.values():
            if run.state == "running":
                self.save(run, {"attempt": run.attempt + 1})
            if run.active:
                self.start(run)

    def start(self, run: Run) -> None:
        threading.Thread(target=self.drive, args=[run], daemon=True).start()

    def drive(self, run: Run) -> None:
        if run.state == "queued":
            self.save(run, {"state": "running"})
        with suppress(StoppedError):
            while run.state == "running":
                call = run.next_tool_call()
                try:
                    self.save(run, self.use_tool(run, call) if call else self.ask_model(run))
                except CallError as error:
                    self.save(run, {"state": "failed", "error": Error(code="upstream_failed", message=str(error))})

    def ask_model(self, run: Run) -> Change:
        tools = list(self.tools(run).values())
        reply = self.retry(lambda: self.upstream.ask_model(lambda: self.gate(run), run.messages, tools))
        return {"message": reply, "state": "running" if "tool_calls" in reply else "succeeded"}

    def use_tool(self, run: Run, call: ToolCall) -> Change:
        tool = self.tools(run).get(call["function"]["name"])
        if tool is None:
            return {"state": "unknown"} if run.sent else self.result(call, "error: there is no such tool")

        def send() -> str:
            arguments = call["function"]["arguments"]
            return self.upstream.call_tool(lambda: self.gate(run), tool, arguments, self.effect_key(run))

        try:
            if tool.effect != "once":
                return self.result(call, self.retry(send))
            if run.sent:
                return {"state": "unknown"}
            return self.result(call, self.send_once(run, send))
        except CallError:
            if tool.effect == "repeatable":
                raise
            return {"state": "unknown"}

    def send_once(self, run: Run, send: Callable[[], str]) -> str:
        # The intent is durable before the effect, so that no crash can hide the effect (REC-13).
        self.save(run, {"sent": True})
        return send()

    def effect_key(self, run: Run) -> str:
        # The call's place in the run is the same at every try and start, and is
        # no other call's. The model's call id is neither (REC-14).
        return f"{run.id}-{len(run.messages)}"

    def result(self, call: ToolCall, text: str) -> Change:
        return {"message": Message(role="tool", tool_call_id=call["id"], content=text), "sent": False}

    def tools(self, run: Run) -> dict[str, Tool]:
        return {name: tool for name, tool in self.config.tools.items() if name in run.admitted["tools"]}

    @contextmanager
    def gate(self, run: Run) -> Iterator[None]:
        # A request is written under the lock, so it is either out before a
        # cancel or a seal is acknowledged, or never sent (REC-6, SEAL-7).
        with self.store.lock:
            if run.state != "running":
                raise StoppedError
            yield

    def retry(self, call: Callable[[], T]) -> T:
        for _ in range(TRIES - 1):
            try:
                return call()
            except CallError as error:
                if not error.transient:
                    raise
            time.sleep(PAUSE)
        return call()

    def save(self, run: Run, change: Change) -> None:
        """Wait for a failing disk, since a run may take no step past one that is not stored (REC-11)."""
        while True:
            with suppress(StorageError):
                return self.store.change(run, change)
            time.sleep(PAUSE)
