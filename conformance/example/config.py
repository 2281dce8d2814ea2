"""The set-up file, with the tokens and secrets that it names."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Caller:
    tenant: str
    subject: str
    operator: bool


@dataclass(frozen=True)
class Endpoint:
    url: str
    credential: str


@dataclass(frozen=True)
class Tool:
    name: str
    effect: Literal["repeatable", "keyed", "once"]
    description: str
    schema: object
    endpoint: Endpoint


@dataclass(frozen=True)
class Agent:
    instructions: str
    tools: list[str]
    sealable: bool


class Config:
    def __init__(self, path: Path) -> None:
        setup = json.loads(path.read_bytes())
        if setup["version"] != 1:
            raise SystemExit(f"{path}: this server knows only version 1 of the set-up")
        secrets = {s["name"]: os.environ[s["env"]] for s in setup["secrets"]}
        host, _, port = setup["listen"].rpartition(":")
        model = setup["model"]

        self.data_dir = Path(setup["data_dir"])
        self.listen: tuple[str, int] = (host, int(port))
        self.callers = {
            os.environ[t["env"]]: Caller(t["tenant"], t["subject"], t["role"] == "operator") for t in setup["tokens"]
        }
        self.known_secrets = [*secrets.values(), *self.callers]
        self.model_name: str = model["name"]
        self.model = Endpoint(model["url"] + "/chat/completions", secrets[model["secret"]])
        self.tools: dict[str, Tool] = {
            t["name"]: Tool(
                t["name"], t["effect"], t["description"], t["schema"], Endpoint(t["url"], secrets[t["secret"]])
            )
            for t in setup["tools"]
        }
        self.agents: dict[str, Agent] = {
            a["name"]: Agent(a["instructions"], a["tools"], a["sealable"]) for a in setup["agents"]
        }
