"""reference.py [DEVBOX]: writes the pages of docs/reference that the code defines."""

import json
import math
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "config/data"

Json = dict[str, Any]
Row = list[str]
# Gives what `devbox policy schema` prints with these flags.
Schemas = Callable[..., str]


def page(title: str, source: str, *parts: str) -> str:
    notice = f"<!-- Written by scripts/reference.py from {source}. -->"
    return "\n\n".join([f"# {title}", notice, *parts]) + "\n"


def table(head: Row, rows: Iterable[Row]) -> str:
    def line(cells: Row) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def keys_of(schema: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    if "description" in schema:
        yield path, schema
    members = dict(schema.get("properties", {}))
    if isinstance(schema.get("additionalProperties"), dict):
        members["NAME"] = schema["additionalProperties"]
    for name, member in members.items():
        yield from keys_of(member, f"{path}.{name}".lstrip("."))


def type_of(schema: Json) -> str:
    if "oneOf" in schema:
        return " or ".join(map(type_of, schema["oneOf"]))
    if "enum" in schema or "const" in schema:
        return code(schema.get("enum") or [schema["const"]])
    if schema["type"] == "array":
        return "list of " + type_of(schema["items"])
    return schema["type"] if isinstance(schema["type"], str) else " or ".join(schema["type"])


def keys_page(schemas: Schemas) -> str:
    flags: dict[str, list[str]] = {
        "project": [], "user": ["--user"], "organisation": ["--organisation"]}
    files = {name: dict(keys_of(json.loads(schemas(*flags[name])))) for name in flags}
    every = {key: schema for keys in files.values() for key, schema in keys.items()}
    return page(
        "Keys", "config/schema/keys",
        "The files are a *project*'s `.devbox.json`, the *user*'s `~/.config/devbox/config.json` "
        "and the\n*organisation*'s `/etc/devbox/policy.json`. Each may also have `$schema`, for "
        "editors.",
        table(["Key", "Value", "Files", "Meaning"],
              ([f"`{key}`", type_of(schema),
                ", ".join(name for name, keys in files.items() if key in keys),
                schema["description"].replace("*", "\\*")]
               for key, schema in sorted(every.items()))))


def read_data(file: Path) -> tuple[str, Json]:
    """The comment at the top of a built-in file, and its content."""
    head, _, rest = file.read_text().partition("\n{")
    return " ".join(head.replace("//", "").split()), json.loads(
        "{" + re.sub(r"(?m)^\s*//.*", "", rest))


def presets_page() -> str:
    def row(file: Path) -> Row:
        argument = ":OWNER/REPO" if "{repository}" in file.read_text() else ""
        return [f"`@{file.stem}{argument}`", read_data(file)[0]]
    return page(
        "Presets", "config/data/presets",
        "`devbox policy show --expand --allow @NAME` lists a preset's rules. Those for registries\n"
        "[follow your own settings](rules.md#presets-that-follow-your-settings).",
        table(["Preset", "Is for"], map(row, sorted(DATA.glob("presets/*.json")))))


def network_of(profile: Json) -> Json:
    """Its mode and allow rules, with those of the profiles that it extends."""
    bases = profile.get("extends", [])
    layers = [network_of(read_data(DATA / f"profiles/{name}.json")[1])
              for name in ([bases] if isinstance(bases, str) else bases)]
    layers.append(profile.get("network", {}))
    return {"mode": next((layer["mode"] for layer in layers[::-1] if layer.get("mode")), ""),
            "allow": list(dict.fromkeys(r for layer in layers for r in layer.get("allow", [])))}


def profile_rows(file: Path) -> Iterator[Row]:
    def grants(layer: Json) -> str:
        network = network_of(layer)
        return code(network["allow"]) or f"mode `{network['mode'] or 'deny'}`"

    profile = read_data(file)[1]
    commands = [file.stem, *profile.get("commands", [])]
    commands += [f"python -m {file.stem}"] * profile.get("python_module", False)
    subcommands = profile.get("subcommands", {})
    yield [code(commands), "any other" if subcommands else "any", grants(profile)]
    for names, layer in subcommands.items():
        yield ["", code(name or "(none)" for name in names.split("|")), grants(layer)]


def profiles_page() -> str:
    files = sorted(DATA.glob("profiles/[!_]*.json"))
    return page(
        "Profiles", "config/data/profiles",
        "The first command names the profile. Flags may come before the subcommand, as in\n"
        "`npm --prefix web install`. An agent also gets [the project's registries]"
        "(set-up.md#agents).",
        table(["Commands", "Subcommand", "Gets"],
              (row for file in files for row in profile_rows(file))))


def amount(name: str, kind: str, expression: str) -> str:
    product, _, shift = re.sub(r"'|std::size_t|[{}]", "", expression).partition("<<")
    value = math.prod(map(int, product.split("*"))) << int(shift or 0)
    units = ([("h", 3600), ("min", 60), ("s", 1)] if kind == "seconds" else
             [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("bytes", 1)]
             if name.endswith("_bytes") else [("", 1)])
    unit, size = next((unit, size) for unit, size in units if value % size == 0)
    return f"{value // size:,} {unit}".strip()


def limits_page() -> str:
    parts = ["Input past a limit is refused at once, with the cause, unless the row says otherwise."
             "\nBodies that pass unread have no size limit, and a reply has no overall deadline."]
    sections = re.split(r"(?m)^// (.*)\n", (ROOT / "config/limits.hpp").read_text())
    for title, text in zip(sections[1::2], sections[2::2]):
        found = re.findall(r"(?m)^((?:///.*\n)*)inline constexpr (\S+) (\w+)(?: = )?(.*);", text)
        assert all(comment for comment, *_ in found), f"a limit of {title} has no comment"
        parts += [f"## {title}", table(["What", "Limit"], (
            [" ".join(comment.replace("///", "").split()).rstrip("."), amount(name, kind, value)]
            for comment, kind, name, value in found))]
    return page("Limits", "config/limits.hpp", *parts)


def pages(schemas: Schemas) -> dict[Path, str]:
    texts = {"keys": keys_page(schemas), "presets": presets_page(), "profiles": profiles_page(),
             "limits": limits_page()}
    return {ROOT / f"docs/reference/{name}.md": text for name, text in texts.items()}


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "build/devbox")

    def schemas(*flags: str) -> str:
        return subprocess.check_output([program, "policy", "schema", *flags], text=True)
    for path, text in pages(schemas).items():
        path.write_text(text)


if __name__ == "__main__":
    main()
