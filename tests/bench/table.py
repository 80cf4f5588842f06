"""Takes samples in turns, and prints them as Markdown."""

import statistics
from collections.abc import Callable, Mapping

# A sample maps each column's heading to a figure. More is better where the heading ends in "/s".
Sample = dict[str, float]
Samples = dict[str, list[Sample]]


def interleave(contenders: Mapping[str, Callable[[], Sample]], rounds: int) -> Samples:
    """Each round starts with another contender, so that drift favours none."""
    names = list(contenders)
    samples: Samples = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples


def median(samples: list[Sample], column: str) -> float:
    return statistics.median(sample[column] for sample in samples)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(samples: list[Sample], column: str) -> str:
    values = [sample[column] for sample in samples]
    spread = f" ({_number(min(values))} to {_number(max(values))})" if len(values) > 1 else ""
    return _number(median(samples, column)) + spread


def _lead(ours: float, theirs: float, column: str) -> str:
    if ours <= 0 or theirs <= 0:
        return ""
    return f"{ours / theirs if column.endswith('/s') else theirs / ours:.2f}x"


def show(title: str, goal: str, samples: Samples, compare: bool = True) -> None:
    """With `compare`, each figure is followed by how many times better the first row's is."""
    first, *_ = samples
    columns = list(samples[first][0])
    rows = [["", *(f"{column} | lead" if compare else column for column in columns)],
            ["---"] * (1 + len(columns) * (2 if compare else 1))]
    for name, own in samples.items():
        rows.append([name])
        for column in columns:
            rows[-1].append(_figure(own, column))
            if compare:
                lead = _lead(median(samples[first], column), median(own, column), column)
                rows[-1].append("" if name == first else lead)
    print(f"\n### {title}\n" + (f"\nGoal: {goal}.\n" if goal else ""))
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)
