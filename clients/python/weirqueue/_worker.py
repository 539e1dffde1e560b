import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ._connection import Connection, Token, pauses
from ._errors import Stopped, WeirError
from ._job import Job
from ._json import encode
from ._lease import Lease, logger, temporary

Handler = Callable[[Job], object]
H = TypeVar("H", bound=Handler)

# A claim is short, so that a stop can wait for it. One that is cut off may have started a task.
CLAIM_WAIT_MS = 2000
UNWIND_TIME = 2.0  # seconds for a handler to give up, and then for its task to be handed back
# Not "interrupted", which dead-letters a task that must not be repeated.
NOT_STARTED = {"outcome": "snoozed", "delayMs": 1, "noEffect": True, "error": "its worker stopped before starting it"}


class Worker:
    """Runs tasks, each in a thread, and up to `concurrency` at once.

    url and token are as for Client. queues defaults to all. lease_ms without a heartbeat counts as a crash.
    After a stop, running tasks get grace_ms to finish.
    """

    def __init__(
        self,
        *,
        url: str | None = None,
        token: Token | None = None,
        name: str | None = None,
        queues: Sequence[str] = (),
        concurrency: int = 10,
        lease_ms: int = 10_000,
        grace_ms: float = 20_000,
    ) -> None:
        if concurrency < 1:
            raise ValueError(f"concurrency must be at least 1, not {concurrency}")
        self._connection = Connection(url, token)
        self._name, self._queues, self._concurrency = name, queues, concurrency
        self._lease_ms, self._grace = lease_ms, grace_ms / 1000
        self._handlers: dict[str, Handler] = {}
        self._running: set[Lease] = set()
        self._changed = threading.Condition()
        self._stops = 0
        self._claiming = False
        self._failure: Exception | None = None

    def handle(self, type: str) -> Callable[[H], H]:
        """Decorates the handler of a type. It gets a Job, and returns the result or raises."""

        def add(handler: H) -> H:
            self._handlers[type] = handler
            return handler

        return add

    def run(self) -> None:
        """Works until stop is called. In the main thread, Ctrl-C and SIGTERM call it."""
        if not self._handlers:
            raise ValueError("the worker has no handler: add one with handle, before you call run")
        self._claiming = True
        with self._stop_on_signals():
            threading.Thread(target=self._claim_until_stopped, daemon=True).start()
            self._wait_for(lambda: self._stops > 0)
            self._wait_for(lambda: self._is_idle() or self._stops > 1, self._grace)
            for lease in self._running.copy():
                lease.stop("the worker is stopping", interrupted=True)
            self._wait_for(self._is_idle, UNWIND_TIME)
            unfinished = self._running.copy()
            for lease in unfinished:
                threading.Thread(target=_hand_back, args=(lease, {"outcome": "interrupted"}), daemon=True).start()
            self._wait_for(lambda: not self._claiming and all(lease.ended.is_set() for lease in unfinished), UNWIND_TIME)
            for lease in unfinished:
                lease.end("the worker has stopped")
        self._connection.close()
        self._stops, failure, self._failure = 0, self._failure, None
        if failure:
            raise failure
        if unfinished:
            raise TimeoutError(f"{len(unfinished)} tasks did not end in time: exit now, because another worker may start them")

    def stop(self) -> None:
        """Stops claiming, and lets running tasks finish. A second call ends their grace time."""
        with self._changed:
            self._stops += 1
            self._changed.notify_all()

    def _is_idle(self) -> bool:
        return not self._running and not self._claiming

    def _wait_for(self, condition: Callable[[], bool], seconds: float = float("inf")) -> None:
        end = time.monotonic() + seconds
        with self._changed:
            while not condition() and time.monotonic() < end:
                self._changed.wait(0.1)  # Python runs a signal's handler only while the main thread is awake

    @contextlib.contextmanager
    def _stop_on_signals(self) -> Iterator[None]:
        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    restore.callback(signal.signal, number, signal.signal(number, lambda *_: self.stop()))
            yield

    def _claim_until_stopped(self) -> None:
        try:
            for task in self._claims():
                lease = Lease(self._connection, task["token"], self._lease_ms / 1000)
                with self._changed:
                    self._running.add(lease)
                threading.Thread(target=lease.keep, daemon=True).start()
                threading.Thread(target=self._work, args=(lease, task), daemon=True).start()
        except Exception as error:  # noqa: BLE001 - run raises it
            self._failure = error
            self.stop()
        finally:
            self._claiming = False

    def _claims(self) -> Iterator[dict[str, Any]]:
        claim = {
            "worker": self._name or f"{socket.gethostname()}-{os.getpid()}",
            "types": list(self._handlers),
            "queues": self._queues,
            "leaseMs": self._lease_ms,
            "waitMs": CLAIM_WAIT_MS,
        }
        accepted, warned, pause = False, False, pauses()
        while True:
            self._wait_for(lambda: self._stops > 0 or len(self._running) < self._concurrency)
            if self._stops:
                return
            body = encode({**claim, "max": min(self._concurrency - len(self._running), 1000)})
            try:
                answer = self._connection.request("work/claim", body, 0)
            except WeirError as error:
                if not temporary(error) or (error.status == 401 and not accepted):
                    raise
                if not warned:
                    logger.warning("cannot claim tasks, and will keep trying: %s", error)
                warned = True
                time.sleep(next(pause))
            else:
                if warned:
                    logger.warning("claims tasks again")
                accepted, warned, pause = True, False, pauses()
                yield from answer["tasks"]

    def _work(self, lease: Lease, task: dict[str, Any]) -> None:
        try:
            if self._stops:
                _hand_back(lease, NOT_STARTED)
            else:
                Job(lease, task)._run(self._handlers[task["type"]])
        finally:
            lease.end("the attempt has ended")
            with self._changed:
                self._running.remove(lease)
                self._changed.notify_all()


def _hand_back(lease: Lease, outcome: dict[str, object]) -> None:
    with contextlib.suppress(Stopped):
        lease.settle(outcome)
