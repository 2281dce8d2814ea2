"""Bugs in admission."""

import json

from config import Caller
from service import Object, Service
from store import Message, Record, Run, Store


class KeysInMemory(Store):
    def replay(self, record: Record) -> None:
        super().replay(record)
        self.keys.clear()


class CheckThenInsert(Service):
    def admit(self, caller: Caller, name: str, key: str, request: str, prompt: list[Message]) -> tuple[Run, bool]:
        if key not in self.store.keys:
            # The lock is let go for a while, as for a round trip to a database,
            # and the insert then overwrites whatever came in between.
            self.store.lock.wait_for(lambda: False, 0.25)
            self.store.keys.pop(key, None)
        return super().admit(caller, name, key, request, prompt)


class ConflictAccepted(Service):
    def fingerprint(self, request: Object) -> str:
        return ""


class ComparedAsText(Service):
    def fingerprint(self, request: Object) -> str:
        return self.digest(json.dumps(request, default=str))


class NumbersAsFloats(Service):
    def fingerprint(self, request: Object) -> str:
        return self.digest(json.loads(json.dumps(request, default=float), parse_int=float))


class KeysSharedByTenants(Service):
    def scope(self, caller: Caller, agent: str, key: str) -> str:
        return self.digest([caller.subject, agent, key])


class ScopeConcatenated(Service):
    def scope(self, caller: Caller, agent: str, key: str) -> str:
        return self.digest(caller.tenant + caller.subject + agent + key)


class AgentCheckedFirst(Service):
    def admit(self, caller: Caller, name: str, key: str, request: str, prompt: list[Message]) -> tuple[Run, bool]:
        self.agent(name)
        return super().admit(caller, name, key, request, prompt)


class OperatorCrossesTenants(Service):
    def reaches(self, caller: Caller, run: Run) -> bool:
        return caller.operator or super().reaches(caller, run)
