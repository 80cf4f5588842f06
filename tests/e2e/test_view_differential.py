"""Random operations, from the host and two runs, end the same on the view as on a directory."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from harness.world import as_user

PROGRAM = Path(__file__).with_name("file_operations.py").read_text()
SEEDS = range(int(os.environ.get("DEVBOX_TEST_SEEDS", 4)))
ACCESS = [os.O_RDONLY, os.O_RDWR, os.O_RDWR | os.O_CREAT, os.O_WRONLY | os.O_CREAT | os.O_APPEND,
          os.O_RDWR | os.O_CREAT | os.O_TRUNC, os.O_WRONLY | os.O_CREAT | os.O_EXCL]


class Worker:
    def __init__(self, world, directory, *sandbox):
        self.process = subprocess.Popen(as_user(*sandbox, "python3", "-c", PROGRAM), env=world.env,
                                        cwd=directory, text=True, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        self.do(["tree"])

    def do(self, operation):
        print(json.dumps(operation), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


def random_operation(chance):
    def directory():
        return chance.choice(["d", "e", "d/d", "d/e"])

    def path():
        name = chance.choice(["", "", "", "d/", "e/", "d/d/"]) + chance.choice("abc")
        return directory() if chance.random() < 0.08 else name

    slot, size = chance.randrange(3), chance.choice([0, 1, 100, 4096, 5000, 300_000])
    text = chance.choice("vwxyz") * chance.choice([1, 7, 4096, 9000])
    return chance.choice([
        ["save", path(), "w", text], ["save", path(), "a", text], ["load", path()], ["tree"],
        ["open", slot, path(), chance.choice(ACCESS)], ["open", slot, path(), os.O_RDWR],
        ["close", slot], ["write", slot, size, text], ["read", slot, size // 2, 10_000],
        ["ftruncate", slot, size], ["allocate", slot, size], ["sync", slot], ["fstat", slot],
        ["map", slot, size, text], ["copy", slot, chance.randrange(3), size],
        ["rename", path(), path(), chance.choice([0, 0, 1, 2])], ["unlink", path()],
        ["rename", directory(), directory(), chance.choice([0, 2])], ["mkdir", directory()],
        ["rmdir", directory()], ["list", directory()], ["link", path(), path()],
        ["symlink", chance.choice("abc"), path()], ["readlink", path()], ["stat", path()],
        ["nameless", path(), text], ["truncate", path(), size], ["time", path(), size],
        ["chmod", path(), chance.choice([0o700, 0o755])], ["try_lock", path()],
        ["set_attribute", path(), text], ["get_attribute", path()], ["attributes", path()],
        ["remove_attribute", path()]])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_view_answers_as_a_directory_does(world, seed):
    chance, plain = random.Random(seed), world.home / "plain"
    plain.mkdir()
    tried = [Worker(world, world.project, *sandbox)
             for sandbox in ((), ("devbox", "run"), ("devbox", "run"))]
    models = [Worker(world, plain) for _ in tried]
    runs = {run["pid"]: run["run"] for run in
            map(json.loads, world.devbox("ps", "--json").stdout.splitlines())}
    history = []
    for _ in range(40):
        side = chance.randrange(3)
        if run := runs.get(tried[side].process.pid):
            world.devbox("exec", "--run", run, "true", check=True)
        for _ in range(chance.choice([2, 10, 60])):
            operation = random_operation(chance)
            expected = models[side].do(operation)
            history.append(f"{side} {str(operation)[:60]} {str(expected)[:60]}")
            assert tried[side].do(operation) == expected, "\n".join(history[-60:])
    for worker in tried + models:
        worker.end()
    assert Worker(world, world.project).do(["tree"]) == Worker(world, plain).do(["tree"])
