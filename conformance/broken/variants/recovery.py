"""Bugs in recovery."""

from collections.abc import Callable
from dataclasses import replace

from config import Tool
from runner import Runner
from store import Change, Changed, Message, Run, Store, ToolCall
from upstream import Upstream


class NoResume(Runner):
    def resume(self) -> None:
        pass


class ResumeFromTheTop(Runner):
    def resume(self) -> None:
        for run in self.store.runs.values():
            if run.active:
                run.messages = [*run.admitted["prompt"]]
        super().resume()


class OnceResentAtStart(Runner):
    def resume(self) -> None:
        for run in self.store.runs.values():
            run.sent = False
        super().resume()


class OnceRetried(Runner):
    def send_once(self, run: Run, send: Callable[[], str]) -> str:
        return super().send_once(run, lambda: self.retry(send))


class EffectBeforeIntent(Runner):
    def send_once(self, run: Run, send: Callable[[], str]) -> str:
        result = send()
        self.save(run, {"sent": True})
        return result


class KeyedNotRetried(Runner):
    def tools(self, run: Run) -> dict[str, Tool]:
        tools = super().tools(run)
        if run.attempt > 1:
            return tools
        return {name: replace(t, effect="once") if t.effect == "keyed" else t for name, t in tools.items()}


class EffectKeyPerAttempt(Runner):
    def effect_key(self, run: Run) -> str:
        return f"{super().effect_key(run)}-{run.attempt}"


class EffectKeyFromCallId(Runner):
    def effect_key(self, run: Run) -> str:
        call = run.next_tool_call()
        return f"{run.id}-{call and call['id']}"


class TruncatedCallSent(Upstream):
    def reply(self, chunks: list[str], calls: list[ToolCall], finish_reason: str) -> Message:
        return super().reply(chunks, calls, "stop")


class LateSuccessOverCancel(Store):
    def change(self, run: Run, change: Change) -> None:
        if change.get("state") == "succeeded":
            self.commit(Changed(kind="changed", id=run.id, change=change))
        else:
            super().change(run, change)
