"""Seeded file operations, and the process that does them."""

import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

from harness.world import World, as_user

PROGRAM = Path(__file__).with_name("file_operations.py").read_text()
SEEDS = range(int(os.environ.get("DEVBOX_TEST_SEEDS", 4)))
ACCESS = [os.O_RDONLY, os.O_RDWR, os.O_RDWR | os.O_CREAT, os.O_WRONLY | os.O_CREAT | os.O_APPEND,
          os.O_RDWR | os.O_CREAT | os.O_TRUNC, os.O_WRONLY | os.O_CREAT | os.O_EXCL]


class Worker:
    def __init__(self, world: World, directory: Path, *sandbox: str) -> None:
        self.process = subprocess.Popen(as_user(*sandbox, "python3", "-c", PROGRAM), env=world.env,
                                        cwd=directory, text=True, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        self.do(["tree"])

    def do(self, operation: list[Any]) -> Any:
        assert self.process.stdout
        print(json.dumps(operation), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def end(self) -> None:
        self.process.communicate()
        assert self.process.returncode == 0


def random_operation(chance: random.Random) -> list[Any]:
    def directory() -> str:
        return chance.choice(["d", "e", "d/d", "d/e"])

    def path() -> str:
        name = chance.choice(["", "", "", "d/", "e/", "d/d/"]) + chance.choice("abc")
        return directory() if chance.random() < 0.08 else name

    slot, size = chance.randrange(3), chance.choice([0, 1, 100, 4096, 5000, 300_000])
    text = chance.choice("vwxyz") * chance.choice([1, 7, 4096, 9000])
    operations: list[list[Any]] = [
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
        ["remove_attribute", path()]]
    return chance.choice(operations)
