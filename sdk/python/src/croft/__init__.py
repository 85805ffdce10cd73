# SPDX-License-Identifier: LGPL-2.1-or-later
"""Linux sandboxes for agents. Start from Croft, or from AsyncCroft with asyncio."""

from ._async.builds import AsyncBuild, AsyncBuilds
from ._async.client import AsyncCroft, AsyncSnapshots
from ._async.code import AsyncContexts
from ._async.commands import AsyncProcess, AsyncSession
from ._async.files import AsyncFiles
from ._async.images import AsyncImages, AsyncRegistries
from ._async.sandbox import AsyncSandbox
from ._async.volumes import AsyncVolume, AsyncVolumes
from ._config import VERSION
from ._sync.builds import Build, Builds
from ._sync.client import Croft, Snapshots
from ._sync.code import Contexts
from ._sync.commands import Process, Session
from ._sync.files import Files
from ._sync.images import Images, Registries
from ._sync.sandbox import Sandbox
from ._sync.volumes import Volume, Volumes
from .errors import (
    BudgetExhaustedError,
    BuildError,
    CommandError,
    ConnectionLostError,
    CroftError,
    CutOffError,
    DiskFullError,
    ForbiddenError,
    IdempotencyConflictError,
    InvalidRequestError,
    LimitReachedError,
    NameTakenError,
    NotFoundError,
    NotListeningError,
    OutputLostError,
    ProtocolError,
    RateLimitedError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
    WaitTimeoutError,
    WrongStateError,
)
from .models import (
    BuildInfo,
    BuildLine,
    CodeContext,
    CodeError,
    CodeResult,
    Egress,
    Event,
    ExecResult,
    Execution,
    Exit,
    FileEntry,
    FileInfo,
    Host,
    Image,
    Limit,
    Limits,
    Metrics,
    Networks,
    Output,
    Port,
    ProcessInfo,
    Registry,
    SandboxInfo,
    Snapshot,
    State,
    Usage,
    UsageRow,
    VolumeAttachment,
    VolumeInfo,
    VolumeMount,
)

__version__ = VERSION
__all__ = [
    "AsyncBuild", "AsyncBuilds", "AsyncContexts", "AsyncCroft", "AsyncFiles", "AsyncImages",
    "AsyncProcess", "AsyncRegistries", "AsyncSandbox", "AsyncSession", "AsyncSnapshots",
    "AsyncVolume", "AsyncVolumes", "BudgetExhaustedError", "Build", "BuildError", "BuildInfo",
    "BuildLine", "Builds", "CodeContext", "CodeError", "CodeResult", "CommandError",
    "ConnectionLostError", "Contexts", "Croft", "CroftError", "CutOffError", "DiskFullError",
    "Egress", "Event", "ExecResult", "Execution", "Exit", "FileEntry", "FileInfo", "Files",
    "ForbiddenError", "Host", "IdempotencyConflictError", "Image", "Images", "InvalidRequestError",
    "Limit", "LimitReachedError", "Limits", "Metrics", "NameTakenError", "Networks",
    "NotFoundError", "NotListeningError", "Output", "OutputLostError", "Port", "Process",
    "ProcessInfo", "ProtocolError", "RateLimitedError", "Registries", "Registry", "Sandbox",
    "SandboxInfo", "Session", "Snapshot", "Snapshots", "State", "TooLargeError",
    "UnauthorizedError", "UnavailableError", "UnreachableError", "Usage", "UsageRow", "Volume",
    "VolumeAttachment", "VolumeInfo", "VolumeMount", "Volumes", "WaitTimeoutError",
    "WrongStateError",
]
