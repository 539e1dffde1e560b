"""One suite for both clients, so that they behave alike. clients/check runs it."""

import json
import re
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import PATIENCE, SITE, ServerTest, eventually

ROOT = Path(__file__).resolve().parents[2]
BIG = 9007199254740993


def examples(language):
    """The manual's examples: a worker, a producer, and more handlers for that worker."""
    worker, producer, handlers = re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / "docs/clients.md").read_text())
    *start, run = worker.splitlines(keepends=True)
    return "".join(start) + handlers + run, producer


class Behaviour:
    def program(self, action, *arguments, env=None, **options):
        env = {"WEIR_URL": f"http://{self.address}", "WEIR_TOKEN": "shop:old-secret"} | (env or {})
        return self.start([*self.command, action, json.dumps([*arguments, options])], env)

    def answer(self, process):
        self.assertEqual(process.wait(PATIENCE), 0, process.printed())
        return json.loads(process.printed())

    def call(self, *arguments, **options):
        return self.answer(self.program(*arguments, **options))

    def dependencies(self):
        return json.loads(self.api("GET", "dependencies"))["dependencies"]

    def open_gate(self):
        (self.folder / "open").touch()

    def has_started(self, id):
        eventually(f"{id} started", lambda: "started" in self.log(id))

    def test_the_manuals_examples(self):
        worker, producer = self.example_commands()
        env = {"WEIR_URL": f"http://{self.address}", "WEIR_TOKEN": "full"}
        self.start(worker, env)
        self.start(producer, env).says("succeeded Hello, Ada!")
        self.add("order", "order", {"name": "Ada"})
        self.api("POST", "tasks/order/signals/address", '"High Street"')
        self.assertEqual(self.reaches("order", "succeeded")["result"], {"address": "High Street", "greetings": ["Hello, Ada!"]})

    def test_a_producer_enqueues_signals_and_waits(self):
        self.program("work")
        for id in ("a/b ?#%é", ".."):
            self.assertEqual(self.call("enqueue", "echo", [1], id=id, afterSignal="go/on"), {"id": id, "duplicate": False, "state": "blocked"})
            self.assertIsNone(self.call("signal", id, "go/on", None))
            self.assertEqual(self.call("wait", id)["result"], [1])
        self.add("of another", "echo")
        self.assertEqual(self.call("wait", "of another")["status"], 404)

    def test_a_producer_hears_of_duplicates_mistakes_and_timeouts(self):
        first, second = (self.call("enqueue", "idle", None, uniqueKey="k") for _ in range(2))
        self.assertEqual(second, first | {"duplicate": True})
        self.assertEqual(self.call("wait", first["id"], timeoutMs=50)["raised"], "TimeoutError")
        self.assertIn('did you mean "maxRetries"', self.call("enqueue", "idle", None, maxRetry=1)["message"])
        self.assertEqual(self.call("enqueue", "idle", "\ud800")["status"], 400)

    def test_a_resent_enqueue_adds_one_task(self):
        receipt = self.call("enqueue", "idle", None, env={"WEIR_URL": self.lossy_proxy()})
        self.assertFalse(receipt["duplicate"])
        self.assertEqual([task["id"] for task in json.loads(self.api("GET", "tasks"))["tasks"]], [receipt["id"]])

    def test_a_token_is_not_shown_or_sent_on(self):
        paths = []

        def redirect(_method, path, _body, authorization):
            paths.append(path)
            return 307, json.dumps({"detail": authorization}).encode()

        answer = self.call("enqueue", "idle", None, env={"WEIR_URL": self.stand_in(redirect)})
        self.assertEqual((answer["message"], paths), ("HTTP 307: Bearer ***", ["/v1/tasks"]))
        for token in ("wrong-secret", "a\rsecret"):
            worker = self.program("work", env={"WEIR_TOKEN": token})
            self.assertEqual(worker.wait(PATIENCE), 1)
            self.assertIn("token", worker.printed())
            self.assertNotIn("secret", worker.printed())

    def test_values_arrive_whole(self):
        payload = {"n": [BIG, -BIG, 10**40, 0.1234567890123456, 1e300, 7], "text": f'\\"{BIG} 😀\\ud800', "__proto__": BIG}
        self.add("echo", "echo", payload)
        self.api("POST", "tasks", '{"id": "long", "type": "return", "maxRetries": 0, "payload": ' + "9" * 5000 + "}")
        self.add("surrogate", "return", "surrogate")
        self.add("chatter", "chatter")
        self.program("work")
        self.assertEqual(self.reaches("echo", "succeeded")["result"], payload)
        self.assertEqual(self.reaches("surrogate", "succeeded")["result"], "a\ufffd")
        self.reaches("chatter", "succeeded")
        self.assertTrue(self.log("chatter").splitlines() == [f"{i},{'é' * 300}" for i in range(6000)] + ["a\ufffd"])

    def test_a_bad_handler_fails_only_its_own_task(self):
        results, throws = ("nan", "set", "cycle", "huge"), ("error", "odd", "unprintable")
        for name in results:
            self.add(name, "return", name, maxRetries=5)
        for name in (*throws, "snooze"):
            self.add(name, "throw", name)
        self.add("permanent", "throw", "permanent", maxRetries=5)
        self.add("twice", "twice", maxRetries=5)
        self.add("adopt", "adopt", "twice")
        self.program("work")
        for name in results:
            self.assertIn("cannot store the outcome", self.reaches(name, "dead-lettered")["error"])
        for name in (*throws, "adopt"):
            self.reaches(name, "dead-lettered")
            self.assertEqual(self.outcomes(name), ["failed"], name)
        self.assertIn("Error: bad \ufffd", self.task("error")["error"])
        self.assertIn("program.", self.log("error"))
        self.assertIn("HTTP 409", self.task("adopt")["error"])
        self.assertEqual(self.reaches("permanent", "dead-lettered")["error"], "no")
        self.assertIn("used twice", self.reaches("twice", "dead-lettered")["error"])
        self.assertEqual(self.log("twice"), "second try\n")
        self.reaches("snooze", "scheduled")

    def test_a_handler_that_blocks_keeps_its_lease(self):
        self.add("block", "block", 7000)
        self.program("work", leaseMs=3000)
        self.reaches("block", "running")
        self.add("claimed meanwhile", "echo")
        self.reaches("block", "succeeded")
        self.reaches("claimed meanwhile", "succeeded")

    def test_steps_run_once_although_answers_are_lost(self):
        self.add("before", "echo", "first")
        self.add("flow", "flow", BIG, after=["before"])
        worker = self.program("work", env={"WEIR_URL": self.lossy_proxy()})
        eventually("it awaited the address", lambda: self.task("flow").get("awaits") == "address")
        self.api("POST", "tasks/flow/signals/address", '"home"')
        self.assertEqual(self.reaches("flow", "succeeded")["result"], [[BIG, True], BIG, "late", "home", [1, 2], ["first"]])
        self.assertEqual(worker.printed(), "charged\n")

    def test_quotas_are_learned_from_tasks_and_from_steps(self):
        names = ("own", "step", "refused")
        for name in names:
            self.add(name, "quota", name, **({"dependency": name} if name == "own" else {}))
        self.program("work")
        for name in names:
            eventually(f"{name} had a quota", lambda name=name: any(d["dependency"] == name and d.get("quotas") for d in self.dependencies()))
        refused = self.reaches("refused", "scheduled")
        self.assertEqual((refused["dependency"], refused["error"]), ("refused", "HTTP 429"))

    def test_equal_children_of_different_steps_are_different(self):
        self.add("remind", "remind")
        self.program("work")
        self.assertEqual(self.reaches("remind", "succeeded")["childCounts"]["succeeded"], 2)

    def test_concurrency_progress_and_a_cancel(self):
        for id in "abc":
            self.add(id, "gate", "open")
        worker = self.program("work", concurrency=2, leaseMs=4000)
        for id in "ab":
            eventually("it reported progress", lambda id=id: self.task(id).get("progress", {}).get("note") == "half")
        self.assertEqual(self.task("c")["state"], "queued")
        self.api("POST", "tasks/a/cancel")
        worker.says("stopped a")
        self.reaches("a", "cancelled")
        self.has_started("c")

    def test_a_stop_lets_tasks_finish(self):
        self.add("a", "gate", "open")
        worker = self.program("work", concurrency=1, graceMs=PATIENCE * 1000)
        self.has_started("a")
        self.add("b", "echo")
        worker.terminate()
        with self.assertRaises(subprocess.TimeoutExpired):
            worker.wait(1)
        self.open_gate()
        self.assertEqual(worker.wait(PATIENCE), 0, worker.printed())
        self.assertEqual([self.task(id)["state"] for id in "ab"], ["succeeded", "queued"])

    def test_a_stop_hands_back_what_outlasts_the_grace_time(self):
        for type in ("gate", "deaf"):
            self.add(type, type, "open", maxRetries=1)
        worker = self.program("work", concurrency=2, graceMs=50)
        for id in ("gate", "deaf"):
            self.has_started(id)
        worker.terminate()
        self.assertEqual(worker.wait(PATIENCE), 1)
        self.assertIn("did not end in time", worker.printed())
        for id in ("gate", "deaf"):
            self.assertEqual((self.reaches(id, "queued")["attempts"], self.outcomes(id)), (0, ["interrupted"]))

    def test_a_task_that_arrives_after_a_stop_is_not_started(self):
        def stop_midway(*request):
            answer = self.exchange(*request)
            if b'"effectKey"' in answer[1]:
                worker.terminate()
                time.sleep(2)  # for the signal to arrive
            return answer

        self.add("a", "echo", retryOnlyIfNoEffect=True)
        worker = self.program("work", env={"WEIR_URL": self.stand_in(stop_midway)})
        self.assertEqual(worker.wait(PATIENCE), 0, worker.printed())
        self.assertEqual(self.reaches("a", "queued")["attempts"], 0)

    def test_a_restart_of_the_server_repeats_nothing(self):
        worker = self.program("work", leaseMs=120_000)
        self.call("enqueue", "gate", "open", id="a")
        waiter = self.program("wait", "a")
        self.has_started("a")
        self.server.end()
        self.open_gate()
        worker.says("will keep trying")
        self.serve()
        self.assertEqual(self.answer(waiter)["state"], "succeeded")
        self.assertEqual(self.outcomes("a"), ["succeeded"])
        self.add("b", "echo")
        self.reaches("b", "succeeded")

    def test_a_task_stops_when_no_server_is_reached(self):
        self.add("a", "gate", "open", maxRetries=1)
        worker = self.program("work", leaseMs=3000)
        self.has_started("a")
        self.server.end()
        worker.says("stopped a")
        self.open_gate()
        self.serve()
        self.reaches("a", "succeeded")
        self.assertEqual(len(self.outcomes("a")), 2)

    def test_a_token_is_replaced_in_the_middle_of_a_task(self):
        sources = ("WEIR_TOKEN_FILE", "TOKEN_FUNCTION")
        self.replace("WEIR_TOKEN_FILE", "\ufeff# the shop\r\nshop:old-secret\rshop:other\r\n")
        self.replace("TOKEN_FUNCTION", "shop:old-secret")
        for source in sources:
            self.add(source, "gate", "open", queue=source)
            self.program("work", queues=[source], env={source: source})
            self.has_started(source)
        self.replace("tokens", "shop:new#secret")
        eventually("the old token was refused", lambda: self.exchange("GET", "/v1/tasks/a", None, "Bearer shop:old-secret")[0] == 401)
        self.open_gate()
        for source in sources:
            self.replace(source, "shop:new#secret\n")
            self.add(f"next {source}", "echo", queue=source)
        for source in sources:
            self.reaches(source, "succeeded")
            self.reaches(f"next {source}", "succeeded")


class Python(Behaviour, ServerTest):
    command = (SITE / "venv/bin/python", SITE / "program.py")

    def example_commands(self):
        files = SITE / "worker.py", SITE / "producer.py"
        for file, code in zip(files, examples("python"), strict=True):
            file.write_text(code)
        subprocess.run([sys.executable, "-m", "mypy", "--strict", "--python-executable", self.command[0], *files], cwd=SITE, check=True)
        return [[self.command[0], "-u", file] for file in files]


class TypeScript(Behaviour, ServerTest):
    command = ("node", SITE / "program.mjs")

    def example_commands(self):
        files = SITE / "worker.ts", SITE / "producer.ts"
        for file, code in zip(files, examples("ts"), strict=True):
            file.write_text(code)
        tsc = ROOT / "clients/typescript/node_modules/.bin/tsc"
        subprocess.run([tsc, "--strict", "--module", "nodenext", *files], cwd=SITE, check=True)
        return [["node", file.with_suffix(".js")] for file in files]


if __name__ == "__main__":
    unittest.main(verbosity=2)
