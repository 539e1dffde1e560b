"""A client and a worker for Weir, a durable task queue."""

from ._client import Client, NewTask, Receipt, State, Task, TaskOptions
from ._errors import (
    Headers,
    Overloaded,
    Permanent,
    SignalTimeout,
    Snooze,
    Stopped,
    TaskError,
    Unavailable,
    WeirError,
)
from ._job import Job, Relative
from ._worker import Handler, Worker

__all__ = [
    "Client",
    "Handler",
    "Headers",
    "Job",
    "NewTask",
    "Overloaded",
    "Permanent",
    "Receipt",
    "Relative",
    "SignalTimeout",
    "Snooze",
    "State",
    "Stopped",
    "Task",
    "TaskError",
    "TaskOptions",
    "Unavailable",
    "WeirError",
    "Worker",
]
