"""Checks that includes run one way.

Top folders follow USES. Within any folder, its subfolders and its own files form no cycle.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

# What each folder includes. It may also include what those do.
USES: dict[str, list[str]] = {
    "sys": [], "config": ["sys"], "audit": ["config"], "certs": ["config"], "netfw": ["config"],
    "workspace": ["config"], "proxy": ["audit", "certs"],
    "sandbox": ["certs", "netfw", "workspace"], "runtime": ["proxy", "sandbox"],
    "cli": ["runtime"]}


class Include(NamedTuple):
    source: Path
    header: Path

    def __str__(self) -> str:
        return f"{self.source} includes {self.header}"


def includes(root: Path, folders: Iterable[str]) -> Iterator[Include]:
    for folder in folders:
        for file in sorted((root / folder).rglob("*.[ch]pp")):
            for name in re.findall(r'^\s*#\s*include "(.+\.hpp)"', file.read_text(), re.MULTILINE):
                yield Include(file.relative_to(root), Path(name))


def may_include(source: str, header: str) -> bool:
    return source == header or any(may_include(used, header) for used in USES[source])


def layer_faults(found: Iterable[Include]) -> Iterator[str]:
    for include in found:
        source, header = include.source.parts[0], include.header.parts[0]
        if header not in USES or ".." in include.header.parts:
            yield f"{include}: write the path from the top of the repository"
        elif not may_include(source, header):
            yield f"{include}, but {header}/ is not below {source}/"


def branch(file: Path, parent: Path) -> Path:
    """The subfolder of `parent` that holds `file`, or `parent` for a file of its own."""
    return parent.joinpath(*file.parent.relative_to(parent).parts[:1])


def cycles(found: Iterable[Include]) -> Iterator[str]:
    """One cycle for each folder that has any, with an include for each of its steps."""
    graphs: dict[Path, dict[Path, dict[Path, Include]]] = defaultdict(lambda: defaultdict(dict))
    for include in found:
        parent = next((p for p in include.source.parents if p in include.header.parents), Path())
        if parent != Path() and include.source.parent != include.header.parent:
            source, header = branch(include.source, parent), branch(include.header, parent)
            graphs[parent][source].setdefault(header, include)
    for parent, graph in graphs.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            steps = (f"\n  {graph[user][used]}" for used, user in pairwise(error.args[1]))
            yield f"includes run in a circle within {parent}/:" + "".join(steps)


def main() -> int:
    found = list(includes(Path(), USES))
    faults = [*layer_faults(found), *cycles(found)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
