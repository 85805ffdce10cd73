# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which schemas and operations the Python SDK has classes for, and where those differ from them.

A new field needs no entry here.
"""

from dataclasses import dataclass, field


@dataclass
class Model:
    schema: str
    required: str = ""
    """Fields without a default. All others have one, since an older host may not send them."""
    base: str = "Model"
    only: str = ""
    omit: str = ""
    declare: dict[str, str] = field(default_factory=dict)
    """Declarations that replace the schema's, or add to them."""


@dataclass
class Options:
    operation: str
    omit: str = ""
    """Fields that the method has a parameter of its own for, or that it sets itself."""


EXIT = "exitCode signal timedOut outOfMemory"

MODELS = {
    "SandboxInfo": Model(
        "Sandbox", "id name owner image size cpus memory disk isolated labels createdAt",
        declare={"state": "State", "egress": 'str = "open"', "idleStopMinutes": "float = 0",
                 "resumeReason": "str | None = None", "volumes": "{} | None = None",
                 "lineage": "list[dict[str, str]] = field(default_factory=list)"}),
    "Exit": Model("ExecResult", "exitCode", only=EXIT),
    "ExecResult": Model("ExecResult", base="Exit, DecodedOutput",
                        omit="stdout stderr stdoutBase64 stderrBase64 encoding",
                        declare={"stdoutBytes": "bytes", "stderrBytes": "bytes"}),
    "ProcessInfo": Model("Process", "pid running command", declare={"outputBytes": "int = 0"}),
    "Execution": Model("Execution", "stdout stderr context executionCount"),
    "CodeResult": Model("CodeResult",
                        declare={"data": "{} | None = None", "chart": "{} | None = None"}),
    "CodeError": Model("CodeError", "name value traceback"),
    "CodeContext": Model("CodeContext", "name language cwd"),
    "FileInfo": Model("FileEntry", "size", omit="name nameBase64 path pathBase64",
                      declare={"type": "str", "mode": "int"}),
    "FileEntry": Model("FileEntry", "name path", base="FileInfo"),
    "Snapshot": Model("Snapshot", "id name image size hasMemory labels createdAt",
                      declare={"madeBy": '{} = "owner"', "diskUsed": "int = 0"}),
    "VolumeInfo": Model("Volume", "id name size createdAt",
                        declare={"sandboxes": "{} | None = None"}),
    "VolumeAttachment": Model("VolumeAttachment", "id name path readOnly"),
    "VolumeMount": Model("VolumeMount", "name path readOnly"),
    "Image": Model("Image", "name id createdAt size diskUsed"),
    "BuildInfo": Model("Build", "id kind name state createdAt"),
    "BuildLine": Model("BuildLine", "number time text"),
    "Registry": Model("Registry", "name username createdAt"),
    "Port": Model("Port", "port public localhost"),
    "Networks": Model("Networks", "networks default"),
    "Egress": Model("Egress", "egress"),
    "Metrics": Model("SandboxMetrics", "time cpus memory disk"),
    # The budget is one too, and counts money.
    "Limit": Model("Limit", declare={"used": "float", "limit": "float | None = None",
                                     "free": "float | None = None"}),
    "Limits": Model("Limits", "running startsPerMinute memory storage snapshots",
                    declare={"budget": "Limit"}),
    "UsageRow": Model("UsageRow", "seconds cpuSeconds memoryGibSeconds",
                      declare={"cost": "float = 0", "key": 'str = ""', "name": 'str = ""'}),
    "Usage": Model("Usage", "usage total", omit="next", declare={"currency": 'str = ""'}),
    "Host": Model("Host", "name state"),
    "Event": Model("Event", "id time", declare={"type": "str"}),
}

OPTIONS = {
    "CreateOptions": Options("createSandbox", "name"),
    "ListOptions": Options("listSandboxes", "labels limit cursor"),
    "ListSnapshotsOptions": Options("listSnapshots", "labels limit cursor"),
    "UsageOptions": Options("getUsage", "from to labels limit cursor"),
    "UpdateOptions": Options("updateSandbox"),
    "CommandOptions": Options("exec", "command commandEncoding terminal rows columns stdin "
                                      "stdinEncoding encoding detach keepStdin tag"),
    "CodeOptions": Options("runCode", "code"),
    "ContextOptions": Options("createContext", "name"),
    "StopOptions": Options("stopSandbox", "cold"),
    "ResumeOptions": Options("resumeSandbox"),
    "MoveOptions": Options("moveSandbox", "host"),
    "ForkOptions": Options("forkSandbox", "name count"),
    "SnapshotOptions": Options("saveSnapshot", "name memory"),
    "PullOptions": Options("pullImage", "reference name"),
    "BuildOptions": Options("buildImage", "name file buildArgs egress"),
    "HostOptions": Options("hostPort", "port"),
}
