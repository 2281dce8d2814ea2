"""Bugs in seals."""

from collections.abc import Iterator
from contextlib import contextmanager

from config import Caller
from runner import Runner
from service import RefusalError, Service
from store import Message, Record, Run, Sealed, Store


class SealInMemory(Store):
    def commit(self, record: Record) -> None:
        if record["kind"] != "sealed":
            return super().commit(record)
        with self.lock:
            self.apply(record)
            self.lock.notify_all()


class SealCrossesTenants(Store):
    def ends(self, seal: Sealed, run: Run) -> bool:
        return not run.finished and run.admitted["agent"] == seal["agent"]


class QueuedRunOutlivesSeal(Store):
    def commit(self, record: Record) -> None:
        if record["kind"] == "changed" and self.runs[record["id"]].state == "queued":
            # The example's runs are queued for an instant. These wait for a worker.
            self.lock.wait_for(lambda: False, 0.5)
            if self.runs[record["id"]].finished:
                return
        super().commit(record)

    def ends(self, seal: Sealed, run: Run) -> bool:
        return run.state != "queued" and super().ends(seal, run)


class UnknownRunOutlivesSeal(Store):
    def ends(self, seal: Sealed, run: Run) -> bool:
        return run.active and super().ends(seal, run)


class RecoveryIgnoresSeal(Store):
    def replay(self, record: Record) -> None:
        if record["kind"] == "sealed":
            self.seals[record["tenant"], record["agent"]] = record
        else:
            super().replay(record)


class RetryIgnoresSeal(Runner):
    @contextmanager
    def gate(self, run: Run) -> Iterator[None]:
        yield


class SealBlocksReplay(Service):
    def admit(self, caller: Caller, name: str, key: str, request: str, prompt: list[Message]) -> tuple[Run, bool]:
        if self.seal_of(caller, name):
            raise RefusalError(410, "agent_sealed", "the agent is sealed")
        return super().admit(caller, name, key, request, prompt)
