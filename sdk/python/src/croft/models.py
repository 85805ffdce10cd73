# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the API answers, with its camelCase fields in snake_case and its times as datetime."""

import dataclasses
import functools
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar

State = Literal["starting", "running", "suspended", "stopping", "stopped", "failed"]
M = TypeVar("M", bound="Model")


@functools.cache
def _fields(kind: type) -> list[tuple[str, str, bool]]:
    """Each field's name, its name in JSON, and whether it is a time."""
    return [(each.name, re.sub("_(.)", lambda match: match[1].upper(), each.name),
             each.type in (datetime, datetime | None))
            for each in dataclasses.fields(kind) if each.name != "raw"]


@dataclass(frozen=True, kw_only=True)
class Model:
    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The answer as it came, with any fields that are newer than this SDK."""

    @classmethod
    def from_json(cls: type[M], raw: dict[str, Any], **given: Any) -> M:
        kind: type = cls
        values: dict[str, Any] = {
            name: datetime.fromisoformat(raw[key]) if is_time else raw[key]
            for name, key, is_time in _fields(kind) if raw.get(key) is not None}
        return cls(raw=raw, **{**values, **given})


@dataclass(frozen=True, kw_only=True)
class SandboxInfo(Model):
    id: str
    name: str
    owner: str
    state: State
    image: str
    size: str
    cpus: int
    memory: int
    disk: int
    isolated: bool
    labels: dict[str, str]
    created_at: datetime
    last_activity_at: datetime | None = None
    no_env: bool = False
    has_saved_memory: bool = False
    idle_stop_minutes: float = 0
    networks: list[str] = field(default_factory=list)
    egress: str = "open"
    lineage: list[dict[str, str]] = field(default_factory=list)
    accelerator: str | None = None
    address: str | None = None
    # Why it failed or stopped. With "memory" the host was short of it, and any use wakes it.
    reason: str | None = None
    expires_at: datetime | None = None
    delete_at: datetime | None = None
    memory_restored: bool | None = None
    resume_reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Exit(Model):
    exit_code: int
    """128+N after signal N, 124 after a timeout, 126 or 127 if it could not start."""
    signal: int | None = None
    timed_out: bool = False
    out_of_memory: bool = False


@dataclass(frozen=True, kw_only=True)
class ExecResult(Exit):
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool = False

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Output:
    """A piece of a command's output."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str
    """Never split inside a character. Bytes that are not UTF-8 become U+FFFD."""
    end: int
    """The bytes so far, of both streams: the offset from which to carry on."""


@dataclass(frozen=True, kw_only=True)
class ProcessInfo(Model):
    pid: int
    running: bool
    command: list[str]
    started_at: datetime | None = None
    output_bytes: int = 0
    exit_code: int | None = None
    signal: int | None = None
    timed_out: bool = False
    out_of_memory: bool = False


@dataclass(frozen=True, kw_only=True)
class FileInfo(Model):
    type: str
    size: int
    mode: int
    modified_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class FileEntry(FileInfo):
    name: str
    path: str


@dataclass(frozen=True, kw_only=True)
class Snapshot(Model):
    id: str
    name: str
    image: str
    size: str
    has_memory: bool
    made_by: Literal["owner", "guest", "key"] = "owner"
    labels: dict[str, str]
    created_at: datetime
    isolated: bool = False
    shared: bool = False
    disk_used: int = 0
    sandbox: str | None = None


@dataclass(frozen=True, kw_only=True)
class Port(Model):
    port: int
    public: bool
    localhost: bool
    url: str | None = None
    token: str | None = None


@dataclass(frozen=True, kw_only=True)
class Networks(Model):
    networks: list[str]
    default: bool


@dataclass(frozen=True, kw_only=True)
class Egress(Model):
    egress: Literal["open", "none", "allow"]
    allow: list[str] = field(default_factory=list)
    refused: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Metrics(Model):
    time: datetime
    cpus: int
    memory: int
    disk: int
    cpu_seconds: float | None = None
    memory_used: int | None = None
    disk_used: int | None = None


@dataclass(frozen=True, kw_only=True)
class Limit(Model):
    used: float
    limit: float | None = None
    free: float | None = None


@dataclass(frozen=True, kw_only=True)
class Limits(Model):
    running: Limit
    starts_per_minute: Limit
    memory: Limit
    storage: Limit
    snapshots: Limit
    budget: Limit


@dataclass(frozen=True, kw_only=True)
class UsageRow(Model):
    seconds: float
    cpu_seconds: float
    memory_gib_seconds: float
    cost: float = 0
    key: str = ""
    name: str = ""


@dataclass(frozen=True, kw_only=True)
class Usage(Model):
    usage: list[UsageRow]
    total: UsageRow
    currency: str = ""


@dataclass(frozen=True, kw_only=True)
class Event(Model):
    id: int
    time: datetime
    type: str
    sandbox: str | None = None
    name: str | None = None
