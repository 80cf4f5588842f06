"""check_new_toolchain.py [--syntax-only] [FILE...]: compiles with a recent GCC, Boost and fmt.

Takes them from conda-forge through micromamba, and the flags from build/compile_commands.json, so
run `scripts/build --tests` first. Warnings are errors. By default it checks every source, and
links nothing. ccache remembers the results.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["gxx=15", "libboost-headers=1.91", "fmt=12"]
PREFIX = Path.home() / ".cache/devbox-dev" / "-".join(["conda", *PACKAGES]).replace("=", "")


def install() -> Path:
    compiler = PREFIX / "bin/g++"
    if not compiler.exists():
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", PREFIX,
                        "--channel", "conda-forge", *PACKAGES], check=True)
    return compiler


def flags_of(entry: dict[str, str]) -> list[str]:
    words = shlex.split(entry["command"])
    return words[1:words.index("-o")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--syntax-only", action="store_true",
                        help="quicker, but misses the optimiser's warnings")
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    entries = {Path(entry["file"]): entry
               for entry in json.loads((ROOT / "build/compile_commands.json").read_text())}
    sources = [file.resolve() for file in options.files] or list(entries)
    if unknown := [str(file) for file in sources if file not in entries]:
        parser.error(f"the build has no {', '.join(unknown)}")
    # The C library and all other libraries stay the system's.
    start = ["ccache", str(install()), "--sysroot=/", "-isystem", str(PREFIX / "include"),
             "-idirafter", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
    end = ["-Werror", "-Wrestrict", *(["-fsyntax-only"] if options.syntax_only else []),
           "-c", "-o", os.devnull]
    # As in scripts/build, every checkout shares one set of results.
    environment = {**os.environ, "CCACHE_BASEDIR": str(ROOT), "CCACHE_NOHASHDIR": "1"}

    def compiles(source: Path) -> bool:
        result = subprocess.run([*start, *flags_of(entries[source]), *end, str(source)],
                                cwd=entries[source]["directory"], env=environment,
                                capture_output=True, text=True)
        print(result.stderr, end="", file=sys.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(compiles, sources)).count(False)
    print(f"{len(sources) - failures} of {len(sources)} sources compile")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
