from collections.abc import Iterable
from typing import Protocol


class Headers(Protocol):
    """The headers of an answer: a dict, or those of any HTTP library."""

    def items(self) -> Iterable[tuple[str, object]]: ...


def header_fields(headers: Headers) -> dict[str, str]:
    return {str(name): str(value) for name, value in headers.items()}


class WeirError(Exception):
    """A request failed. `status` is its HTTP status, or 0 if there was no answer."""

    def __init__(self, message: str, status: int = 0, retry_after_ms: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_ms = retry_after_ms


class SignalTimeout(Exception):
    """The signal did not come in time."""


class Stopped(BaseException):
    """The handler must end: its task has to wait, or was told to stop. `except Exception` lets it pass."""


class TaskError(Exception):
    """Fails the attempt like any exception, but says more about the failure.

    delay_ms is the least time until the next attempt. no_effect says that this one changed nothing.
    status and headers are those of the dependency's last answer.
    """

    outcome = "failed"

    def __init__(
        self,
        message: str = "",
        *,
        delay_ms: float | None = None,
        no_effect: bool = False,
        status: int | None = None,
        headers: Headers | None = None,
    ) -> None:
        super().__init__(message)
        self.details: dict[str, object] = {"delayMs": delay_ms, "noEffect": no_effect, "status": status}
        if headers is not None:
            self.details["headers"] = header_fields(headers)


class Permanent(TaskError):
    """A retry cannot help, so the task is dead-lettered."""

    outcome = "permanent"


class Unavailable(TaskError):
    """The dependency could not answer. The task is retried, and the dependency is sent less."""

    outcome = "unavailable"


class Overloaded(TaskError):
    """The dependency asked for less. The task runs again later, and spends no attempt."""

    outcome = "overloaded"


class Snooze(TaskError):
    """The task runs again after delay_ms, and spends no attempt."""

    outcome = "snoozed"
