import asyncio
import contextlib
import inspect
import math
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ._client import NewTask, Receipt, State, task_fields
from ._errors import Headers, Permanent, SignalTimeout, Stopped, TaskError, Unavailable, WeirError, header_fields
from ._json import decode, encode, encode_lenient
from ._lease import Lease

T = TypeVar("T")

# The fields of the request that will end the step in which the caller runs.
_current_step: ContextVar[dict[str, object] | None] = ContextVar("weirqueue.step", default=None)


@dataclass(frozen=True)
class Relative:
    """A task that the job comes after, or a child of the job."""

    id: str
    state: State
    result: Any
    error: str = ""


class Job:
    """One attempt at a task, as its handler sees it."""

    def __init__(self, lease: Lease, task: dict[str, Any]) -> None:
        self.id: str = task["id"]
        self.type: str = task["type"]
        self.payload: Any = task["payload"]
        self.queue: str = task["queue"]
        self.tenant: str = task.get("tenant", "")
        self.attempt: int = task["attempt"]  # counts from 1
        self.effect_key: str = task["effectKey"]  # an idempotency key that is the same on every retry
        self.stopping: threading.Event = lease.stopping  # is set when the handler should give up
        self._lease = lease
        self._used: set[tuple[str, str]] = set()
        self._failed_steps: list[dict[str, object]] = []
        self._answer: dict[str, object] = {}  # what report_quota was given outside the steps

    def raise_if_stopping(self) -> None:
        """Ends the handler after a timeout, a cancel or a stop. A handler that returns has succeeded."""
        if self.stopping.is_set():
            raise Stopped(self._lease.reason)

    def log(self, line: str) -> None:
        """Adds a line to what `weir logs` shows."""
        self._lease.log(str(line))

    def progress(self, done: int, total: int = 0, note: str = "") -> None:
        """Says how far the attempt has got. It does no I/O, so a tight loop may call it."""
        self._lease.progress = {"done": _count(done), "total": _count(total), "note": str(note)[:1000]}

    def report_quota(self, headers: Headers) -> None:
        """Passes on the headers of the dependency's answer, so that Weir learns its quotas. In a step, they are of the step's."""
        step = _current_step.get()
        (step or self._answer)["headers"] = header_fields(headers)

    def step(self, name: str, work: Callable[[str], T], *, dependency: str | None = None) -> T:
        """Calls work with the step's effect key, unless an earlier attempt has. Returns its result as JSON gives it back."""
        begun = self._begin_step(name, dependency)
        if begun["done"]:
            return cast(T, begun.get("result"))
        with self._in_step(name, dependency) as step:
            result = work(begun["effectKey"])
        if inspect.iscoroutine(result):
            result.close()
            raise Permanent(f"step {name!r} was given an async function: use async_step")
        return self._finish_step(step, result)

    async def async_step(self, name: str, work: Callable[[str], Awaitable[T]], *, dependency: str | None = None) -> T:
        """Is step for an async function."""
        begun = self._begin_step(name, dependency)
        if begun["done"]:
            return cast(T, begun.get("result"))
        with self._in_step(name, dependency) as step:
            result = await work(begun["effectKey"])
        return self._finish_step(step, result)

    def load_cursor(self) -> Any:
        """Returns what save_cursor last stored, or None."""
        return self._ask("cursor", {}).get("cursor")

    def save_cursor(self, cursor: object) -> None:
        """Stores how far the task has got, for later attempts."""
        self._lease.ask("cursor", {"cursor": cursor}, encode)

    def sleep(self, name: str, duration_ms: float) -> None:
        """Waits without a slot. The handler then runs again from its top."""
        self._use("sleep", name)
        self._ask("sleep", {"name": name, "durationMs": math.ceil(duration_ms)})

    def await_signal(self, name: str, *, timeout_ms: float | None = None) -> Any:
        """Returns the signal's payload. It waits as sleep does, and raises SignalTimeout after timeout_ms."""
        self._use("signal", name)
        answer = self._ask("await", {"name": name, "timeoutMs": None if timeout_ms is None else max(1, math.ceil(timeout_ms))})
        if answer["timedOut"]:
            raise SignalTimeout(f"signal {name!r} did not come in time")
        return answer.get("payload")

    def add_children(self, tasks: Iterable[NewTask]) -> list[Receipt]:
        """Adds up to 1,000 children, all or none. A later attempt does not add them again."""
        step = _current_step.get() or {}
        receipts = self._lease.ask("add-children", {"step": step.get("name"), "tasks": [task_fields(task) for task in tasks]}, encode)
        return [Receipt(got["id"], got["duplicate"], got["state"]) for got in receipts]

    def await_children(self) -> list[Relative]:
        """Returns the children, oldest first, once all have succeeded. It waits as sleep does."""
        children = self._relatives("children")
        if any(child.state != "succeeded" for child in children):
            self._lease.settle({"outcome": "awaiting-children"})
            raise Stopped("the task waits for its children")
        return children

    def parents(self) -> list[Relative]:
        """Returns the tasks that this one comes after."""
        return self._relatives("parents")

    def _relatives(self, action: str) -> list[Relative]:
        return [Relative(got["id"], got["state"], got["result"], got.get("error", "")) for got in self._ask(action, {})]

    def _begin_step(self, name: str, dependency: str | None) -> Any:
        self._use("step", name)
        return self._ask("steps/begin", {"name": name, "dependency": dependency})

    @contextlib.contextmanager
    def _in_step(self, name: str, dependency: str | None) -> Iterator[dict[str, object]]:
        self.raise_if_stopping()
        step: dict[str, object] = {"name": name, "dependency": dependency}
        entered = _current_step.set(step)
        try:
            yield step
        except Exception as error:
            self._used.remove(("step", name))
            details = error.details if isinstance(error, TaskError) else {}
            self._failed_steps.append({**step, **details, "error": _describe(error), "unavailable": isinstance(error, Unavailable)})
            raise
        finally:
            _current_step.reset(entered)

    def _finish_step(self, step: dict[str, object], result: T) -> T:
        try:
            stored = decode(encode_lenient(result))
            self._ask("steps/finish", {**step, "result": stored})
        except (TypeError, ValueError, RecursionError, WeirError) as error:  # a retry would only repeat the work
            raise Permanent(f"cannot store the result of step {step['name']!r}: {error}") from error
        return cast(T, stored)

    def _use(self, kind: str, name: str) -> None:
        # The server would take a second use for a resent request, and answer with the first result.
        if (kind, name) in self._used:
            raise Permanent(f"{kind} {name!r} is used twice in one attempt: in a loop, put the item's id in the name")
        self._used.add((kind, name))

    def _ask(self, action: str, fields: dict[str, object]) -> Any:
        self._end_failed_steps()
        return self._lease.ask(action, fields)

    def _end_failed_steps(self) -> None:
        """Reports the failures that the handler has caught. One that ends the attempt is reported by its outcome."""
        failed, self._failed_steps = self._failed_steps, []
        for failure in failed:
            self._lease.ask("steps/finish", failure)

    def _run(self, handler: Callable[["Job"], object]) -> None:
        with contextlib.suppress(Stopped):
            outcome = self._outcome_of(handler)
            try:
                self._lease.settle(outcome)
            except Exception as error:  # noqa: BLE001 - a result's own methods can raise anything
                kind = "permanent" if outcome["outcome"] == "succeeded" else outcome["outcome"]
                self._lease.settle({"outcome": kind, "error": f"cannot store the outcome: {_describe(error)}"})

    def _outcome_of(self, handler: Callable[["Job"], object]) -> dict[str, object]:
        try:
            result = handler(self)
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
            self._end_failed_steps()
        except TaskError as error:
            return {"outcome": error.outcome, "error": _describe(error), **self._last_call(), **error.details}
        except BaseException as error:  # noqa: BLE001 - even sys.exit() fails only its own task
            if self._lease.interrupted:
                return {"outcome": "interrupted"}
            if not isinstance(error, Stopped):
                self.log(traceback.format_exc())
            return {"outcome": "failed", "error": _describe(error), **self._last_call()}
        return {"outcome": "succeeded", "result": result, **self._answer}

    def _last_call(self) -> dict[str, object]:
        """Returns what a failed outcome says of the step that it follows, or else of the task's own call."""
        if not self._failed_steps:
            return self._answer
        step = self._failed_steps.pop()
        with contextlib.suppress(WeirError):  # the outcome matters more
            self._end_failed_steps()
        return {"step": step["name"], "dependency": step["dependency"], "headers": step.get("headers")}


def _count(number: int) -> int:
    return min(max(0, int(number)), 2**63 - 1)


def _describe(error: BaseException) -> str:
    if isinstance(error, TaskError) and error.args and isinstance(error.args[0], str) and error.args[0]:
        return error.args[0][:4000]  # the outcome already says which class it was
    return "".join(traceback.format_exception_only(error)).strip().removeprefix("weirqueue._errors.")[:4000]
