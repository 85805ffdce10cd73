# SPDX-License-Identifier: LGPL-2.1-or-later
"""The errors that arise in the client. sdk/generate adds the API's own in errors.py."""

from .models import BuildInfo, ExecResult

STDERR_SHOWN = 500


class CroftError(Exception):
    """The base of everything that the SDK raises."""

    code = "internal"
    status: int | None = None
    request_id: str | None = None
    retryable = False
    """The host did nothing, and a later attempt may succeed."""
    retry_after: float | None = None


class UnreachableError(CroftError):
    """No connection could be made, so nothing was done."""

    code = "unreachable"


class ConnectionLostError(CroftError):
    """The answer never came, or not all of it. The work may have been done."""

    code = "connection_lost"


class ProtocolError(CroftError):
    """What answered is not Croft's API."""

    code = "bad_response"


class WaitTimeoutError(CroftError):
    code = "wait_timeout"


class OutputLostError(CroftError):
    """The sandbox no longer has the output that was asked for."""

    code = "output_lost"
    offset = 0
    """The offset of the oldest output that it still has."""


class CommandError(CroftError):
    """A command that was run with check=True failed."""

    code = "command_failed"

    def __init__(self, result: ExecResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        stderr = self.result.stderr[-STDERR_SHOWN:].strip()
        return f"The command exited with {self.result.exit_code}" + (stderr and f": {stderr}")


class BuildError(CroftError):
    """A pull or a build failed, or was cancelled. build.error is the code of the cause."""

    code = "build_failed"

    def __init__(self, build: BuildInfo, log: list[str]) -> None:
        super().__init__(build, log)
        self.build = build
        self.log = log
        """Its last lines."""

    def __str__(self) -> str:
        build = self.build
        step = f" at {build.step}" if build.step else ""
        # The rest of the message repeats the log.
        cause = (build.message or "").partition("\n")[0]
        end = "was cancelled" if build.state == "cancelled" else f"failed{step}: {cause}"
        return "\n".join([f"The build of {build.name} {end}", *self.log])


# Tracebacks and pickles name the public module.
for _kind in CroftError, *CroftError.__subclasses__():
    _kind.__module__ = "croft.errors"
