"""Runs clang-tidy on the given files in parallel, leaving out those that passed before.

A pass is remembered by the content of the source and of all that it includes, not by any path, so
it holds in every checkout. A header is checked through the sources that include it.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "devbox-dev/tidy")


def compile_commands() -> dict[Path, list[str]]:
    """Each source's flags, from the build directory that was configured last."""
    databases = [*ROOT.glob("build/compile_commands.json"),
                 *ROOT.glob("build/*/compile_commands.json")]
    if not databases:
        subprocess.run([ROOT / "scripts/build", "--tests"], check=True)
        return compile_commands()
    entries = json.loads(max(databases, key=os.path.getmtime).read_text())
    return {Path(entry["file"]): meaningful_flags(entry["command"]) for entry in entries}


def meaningful_flags(command: str) -> list[str]:
    """The flags that decide what the code means, which are the same in every build type."""
    words = shlex.split(command)
    flags = []
    for word, following in zip(words, words[1:]):
        if word in ("-isystem", "-include"):
            flags += [word, following]
        elif word.startswith(("-D", "-I", "-std=")) and "_FORTIFY_SOURCE" not in word:
            flags.append(word)
    return flags


def flags_for(source: Path, commands: dict[Path, list[str]]) -> list[str]:
    """A source outside the build borrows the flags of its nearest neighbour."""
    nearest = max(commands, key=lambda known: len(os.path.commonpath([known, source])))
    return [*commands[nearest], f"-I{ROOT}"]


@functools.cache
def digest(file: str | Path) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True).partition("\n")[0]


def record_of_pass(source: Path, flags: list[str]) -> Path:
    rule = subprocess.run(["c++", "-M", *flags, source], stdout=subprocess.PIPE, text=True).stdout
    inputs = [source, *shlex.split(rule.replace("\\\n", " "))[1:]]
    configs = [config for folder in source.parents if (config := folder / ".clang-tidy").exists()]
    portable = sorted({flag for flag in flags if not flag.startswith("-I")})
    facts = [tidy_version(), *portable, *map(digest, [*configs, *inputs])]
    return PASSES / hashlib.sha256("\n".join(facts).encode()).hexdigest()


def passes(source: Path, flags: list[str]) -> bool:
    record = record_of_pass(source, flags)
    if record.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    record.touch()
    return True


def main() -> int:
    PASSES.mkdir(parents=True, exist_ok=True)
    commands = compile_commands()
    named = {Path(name).resolve().with_suffix(".cpp") for name in sys.argv[1:]}
    sources = sorted(filter(Path.exists, named))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(file, flags_for(file, commands)), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
