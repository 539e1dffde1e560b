"""The Python side of clients/test: `program.py work|enqueue|wait|signal ARGUMENTS_AS_JSON`. program.mjs is its twin."""

import asyncio
import dataclasses
import email
import json
import os
import re
import sys
import time
from pathlib import Path

import weirqueue as weir

action, (*arguments, options) = sys.argv[1], json.loads(sys.argv[2])
options = {re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name): value for name, value in options.items()}
token = Path(os.environ["TOKEN_FUNCTION"]).read_text if "TOKEN_FUNCTION" in os.environ else None

if action != "work":
    try:
        with weir.Client(token=token) as client:
            answer = getattr(client, action)(*arguments, **options)
        print(json.dumps(answer and dataclasses.asdict(answer)))
    except (weir.WeirError, TimeoutError) as error:
        print(json.dumps({"raised": type(error).__name__, "status": getattr(error, "status", None), "message": str(error)}))
    sys.exit()

worker = weir.Worker(token=token, **options)
cycle = []
cycle.append(cycle)
RESULTS = {"nan": float("nan"), "set": {1}, "cycle": cycle, "surrogate": "a\ud800", "huge": "x" * (20 << 20)}


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@worker.handle("echo")
async def echo(job):
    await asyncio.sleep(0)
    return job.payload


@worker.handle("return")
def give(job):
    return RESULTS[job.payload]


@worker.handle("throw")
def throw(job):
    if job.attempt > 1:
        return
    raise {
        "error": ValueError("bad \ud800"),
        "odd": SystemExit(3),
        "unprintable": Unprintable(),
        "permanent": weir.Permanent("no"),
        "snooze": weir.Snooze(delay_ms=3_600_000),
    }[job.payload]


@worker.handle("gate")
def gate(job):
    """Runs until a file exists."""
    job.log("started")
    job.progress(1, 2, "half")
    while not Path(job.payload).exists():
        job.stopping.wait(0.02)
        if job.stopping.is_set():
            print("stopped", job.id, flush=True)
        job.raise_if_stopping()


@worker.handle("block")
def block(job):
    end = time.monotonic() + job.payload / 1000
    while time.monotonic() < end:
        pass


@worker.handle("deaf")
def deaf(job):
    job.log("started")
    time.sleep(600)


@worker.handle("chatter")
def chatter(job):
    for i in range(6000):
        job.log(f"{i},{'é' * 300}")
    job.log("a\ud800")


@worker.handle("flow")
def flow(job):
    def charge(key):
        print("charged", flush=True)
        return [job.payload, key.startswith(job.effect_key)]

    charged = job.step("charge", charge, dependency="bank")
    if job.load_cursor() is None:
        job.save_cursor(job.payload)
    job.sleep("nap", 50)
    try:
        late = job.await_signal("never", timeout_ms=1)
    except weir.SignalTimeout:
        late = "late"
    address = job.await_signal("address")
    job.add_children([{"type": "echo", "payload": n, "max_retries": 1} for n in (1, 2)])
    return [charged, job.load_cursor(), late, address, [child.result for child in job.await_children()], [p.result for p in job.parents()]]


@worker.handle("twice")
def twice(job):
    try:
        job.step("a", lambda _: 1 / 0)
    except ZeroDivisionError:
        job.log(str(job.step("a", lambda _: "second try")))
    job.step("a", lambda _: 2)


@worker.handle("quota")
async def quota(job):
    headers = email.message_from_string("X-RateLimit-Limit: 60\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 600\n")

    async def call(_):
        if job.payload == "refused":
            raise weir.TaskError("HTTP 429", status=429, headers=headers)
        job.report_quota(headers)

    await (call("") if job.payload == "own" else job.async_step("call", call, dependency=job.payload))


@worker.handle("remind")
def remind(job):
    for day in ("monday", "tuesday"):
        job.step(day, lambda _: len(job.add_children([{"type": "echo"}])))


@worker.handle("adopt")
def adopt(job):
    job.add_children([{"type": "echo", "id": job.payload}])


worker.run()
