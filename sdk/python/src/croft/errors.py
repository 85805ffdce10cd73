# SPDX-License-Identifier: LGPL-2.1-or-later
"""Everything that the SDK raises is a CroftError, whose code is the API's."""

from typing import Any

from .models import ExecResult

STDERR_SHOWN = 500


class CroftError(Exception):
    code = "internal"
    status: int | None = None
    request_id: str | None = None
    retryable = False
    """The host did nothing, and may agree later."""
    retry_after: float | None = None


class InvalidRequestError(CroftError):
    code = "invalid_request"


class UnauthorizedError(CroftError):
    code = "unauthorized"


class BudgetExhaustedError(CroftError):
    code = "budget_exhausted"


class ForbiddenError(CroftError):
    code = "forbidden"


class NotFoundError(CroftError):
    code = "not_found"


class NameTakenError(CroftError):
    code = "name_taken"


class WrongStateError(CroftError):
    code = "wrong_state"


class IdempotencyConflictError(CroftError):
    code = "idempotency_conflict"


class TooLargeError(CroftError):
    code = "too_large"


class RateLimitedError(CroftError):
    code = "rate_limited"


class LimitReachedError(CroftError):
    code = "limit_reached"


class CutOffError(CroftError):
    """The sandbox or a service went away midway. The work may have been done."""

    code = "interrupted"


class NotListeningError(CroftError):
    code = "not_listening"


class UnavailableError(CroftError):
    """Also for the codes no_ready_machine and capacity_exceeded."""

    code = "unavailable"


class DiskFullError(CroftError):
    code = "disk_full"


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
    """Where what it still has begins."""


class CommandError(CroftError):
    """A command that was run with check=True failed."""

    code = "command_failed"

    def __init__(self, result: ExecResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        stderr = self.result.stderr[-STDERR_SHOWN:].strip()
        return f"The command exited with {self.result.exit_code}" + (stderr and f": {stderr}")


_BY_CODE: dict[str, type[CroftError]] = {
    "no_ready_machine": UnavailableError,
    "capacity_exceeded": UnavailableError,
    **{kind.code: kind for kind in CroftError.__subclasses__() if kind is not CommandError},
}


def from_json(body: dict[str, Any]) -> CroftError:
    code = str(body.get("code"))
    error = _BY_CODE.get(code, CroftError)(body.get("message", code))
    error.code = code
    error.status = body.get("status")
    error.request_id = body.get("requestId")
    error.retryable = body.get("retryable") is True
    return error
