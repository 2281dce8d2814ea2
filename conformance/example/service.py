"""What callers may ask for: to admit, read and cancel runs, and to seal agents."""

import hmac
import json
import secrets
import time
from collections.abc import Callable
from decimal import Decimal

from config import Agent, Caller, Config
from redact import Redactor
from runner import Runner
from store import Admitted, Error, Message, Run, Sealed, Store

Object = dict[str, object]


class RefusalError(Exception):
    """The detail never quotes the request, which may hold a secret (RED-1)."""

    def __init__(self, status: int, code: str, detail: str, **more: str) -> None:
        super().__init__(detail)
        self.status = status
        self.body: Object = {"status": status, "code": code, "detail": detail, **more}


def canonical(value: object, edit: Callable[[str], str] = str) -> str:
    """Return JSON text that is the same for equal values (ADM-5), with each string edited."""
    match value:
        case dict():
            return "{" + ",".join(f"{canonical(k, edit)}:{canonical(value[k], edit)}" for k in sorted(value)) + "}"
        case list():
            return "[" + ",".join(canonical(item, edit) for item in value) + "]"
        case str():
            return json.dumps(edit(value), ensure_ascii=False)
        case Decimal():
            return str(value)
        case _:
            return json.dumps(value)


class Service:
    def __init__(self, config: Config, store: Store, runner: Runner, redactor: Redactor) -> None:
        self.config = config
        self.store = store
        self.runner = runner
        self.mask = redactor.mask

    def submit(self, caller: Caller, key: str, request: Object) -> tuple[Run, bool]:
        """Return the key's run, and whether it is new."""
        name, task, context = request.get("agent"), request.get("task"), request.get("context", {})
        if not (isinstance(name, str) and isinstance(task, str) and task and isinstance(context, dict)):
            raise RefusalError(400, "invalid_request", "agent and task must be strings, and context an object")
        prompt = [Message(role="user", content=self.mask(task))]
        if context:
            prompt.insert(0, Message(role="system", content=canonical(context, self.mask)))
        # One hold of the lock covers the look-up, the seal and the commit (ADM-3, SEAL-6).
        with self.store.lock:
            return self.admit(caller, name, self.scope(caller, name, key), self.fingerprint(request), prompt)

    def admit(self, caller: Caller, name: str, key: str, request: str, prompt: list[Message]) -> tuple[Run, bool]:
        if run := self.store.keys.get(key):
            if run.admitted["request"] != request:
                raise RefusalError(422, "key_conflict", "the key belongs to another request", run_id=run.id)
            return run, False
        if self.seal_of(caller, name):
            raise RefusalError(410, "agent_sealed", "the agent is sealed")
        agent = self.agent(name)
        record = Admitted(
            kind="admitted",
            id="r_" + secrets.token_hex(12),
            tenant=caller.tenant,
            subject=caller.subject,
            agent=name,
            key=key,
            request=request,
            tools=agent.tools,
            prompt=[Message(role="system", content=agent.instructions), *prompt],
        )
        self.store.commit(record)
        run = self.store.runs[record["id"]]
        self.runner.start(run)
        return run, True

    def scope(self, caller: Caller, agent: str, key: str) -> str:
        # In a JSON list the parts cannot run together (ADM-6).
        return self.digest([caller.tenant, caller.subject, agent, key])

    def fingerprint(self, request: Object) -> str:
        # Taken before masking, which would make different requests equal (RED-7).
        return self.digest(request)

    def digest(self, value: object) -> str:
        return hmac.digest(self.store.digest_key, canonical(value).encode(errors="surrogatepass"), "sha256").hex()

    def reaches(self, caller: Caller, run: Run) -> bool:
        return run.admitted["tenant"] == caller.tenant and (
            caller.operator or run.admitted["subject"] == caller.subject
        )

    def find(self, caller: Caller, run_id: str) -> Run:
        with self.store.lock:
            run = self.store.runs.get(run_id)
        if run is None or not self.reaches(caller, run):
            raise RefusalError(404, "run_not_found", "there is no such run")
        return run

    def list_runs(self, caller: Caller) -> Object:
        with self.store.lock:
            return {"runs": [self.show(run) for run in reversed(self.store.runs.values()) if self.reaches(caller, run)]}

    def show(self, run: Run, wait: int = 0) -> Object:
        with self.store.lock:
            self.store.lock.wait_for(lambda: not run.active, wait)
            return {
                "id": run.id,
                "agent": run.admitted["agent"],
                "state": run.state,
                "output": run.messages[-1]["content"] if run.state == "succeeded" else "",
                "attempt": run.attempt,
                **({"error": run.error} if run.error else {}),
            }

    def cancel(self, run: Run) -> Object:
        self.store.change(run, {"state": "cancelled", "error": Error(code="cancelled", message="a caller asked")})
        return self.show(run)

    def agent(self, name: str) -> Agent:
        if name not in self.config.agents:
            raise RefusalError(404, "agent_unknown", "there is no such agent")
        return self.config.agents[name]

    def seal_of(self, caller: Caller, name: str) -> Sealed | None:
        with self.store.lock:
            return self.store.seals.get((caller.tenant, name))

    def show_agent(self, caller: Caller, name: str) -> Object:
        if seal := self.seal_of(caller, name):
            return {"name": name, "state": "sealed", "seal": {"reason": seal["reason"], "at": seal["at"]}}
        self.agent(name)
        return {"name": name, "state": "active"}

    def seal(self, caller: Caller, name: str, request: Object) -> Object:
        if not caller.operator:
            raise RefusalError(403, "forbidden", "only an operator can seal")
        reason = request.get("reason", "")
        if not isinstance(reason, str):
            raise RefusalError(400, "invalid_request", "reason must be a string")
        with self.store.lock:
            if not self.seal_of(caller, name):
                if not self.agent(name).sealable:
                    raise RefusalError(409, "not_sealable", "the agent is not sealable")
                now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                self.store.commit(
                    Sealed(kind="sealed", tenant=caller.tenant, agent=name, reason=self.mask(reason), at=now)
                )
        return self.show_agent(caller, name)
