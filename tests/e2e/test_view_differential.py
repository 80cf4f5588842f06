"""Random operations, from the host and two runs, end the same on the view as on a directory."""

import json
import random

import pytest

from random_files import SEEDS, Worker, random_operation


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
