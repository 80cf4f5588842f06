"""A fork's files at the sizes up to which their content is read."""

import os

import pytest
from forks import diff, forked


@pytest.mark.parametrize("excess, shown", [
    (0, "-old\n+new\n"), (1, f"Large files differ: {(8 << 20) + 1} bytes before")])
def test_a_diff_shows_content_up_to_its_limit(world, excess, shown):
    world.write("big.txt", "old\n" + (("x" * 1023 + "\n") * 8192)[4 - excess:])
    forked(world, "sed -i 1s/old/new/ big.txt")
    assert shown in diff(world)


@pytest.mark.parametrize("excess, applied", [(0, True), (1, False)])
def test_a_touched_file_is_known_unchanged_up_to_its_limit(world, excess, applied):
    file = world.write("big.bin", "")
    os.truncate(file, (64 << 20) + excess)
    forked(world, "echo new > big.bin")
    os.utime(file, (1, 1))
    result = world.devbox("fork", "apply", "try")
    assert (result.returncode == 0, file.stat().st_size == 4) == (applied, applied)
    assert applied or "big.bin" in result.stderr
