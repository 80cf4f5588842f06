"""The README and the docs stay true: their sessions run, and their commands and links exist."""

import re
import runpy
import shlex

import pytest

from harness.machine import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
WALKTHROUGHS = [REPOSITORY / name
                for name in ("README.md", "docs/getting-started.md", "docs/files.md")]
GENERATOR = runpy.run_path(str(REPOSITORY / "scripts/reference.py"))
TEXTS = {page: page.read_text() for page in PAGES}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.name)
def test_a_session_goes_as_printed(world, page):
    """Each `$` line must succeed and print the lines below it, where `...` stands for anything."""
    world.https("example.com")
    world.https("example.org")
    steps = re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]
    assert steps
    for step in steps:
        command, *expected = step.splitlines()
        output = world.sh("exec 2>&1; " + command.replace("scripts/devbox", "devbox")).stdout
        for line in expected:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, re.sub(" +", " ", output)), f"$ {command}\n{output}"


def test_every_example_names_real_commands_and_flags(world):
    def offered(*words):
        return world.devbox("complete", "--", *words, check=True).stdout.split()

    lines = {line for page in PAGES for block in blocks(page, "sh")
             for line in re.findall(r"(?m)^(?:scripts/)?devbox (.*?)\\?$", block)}
    assert len(lines) > 20
    for line in sorted(lines):
        words = shlex.split(line, comments=True)
        assert words[0] in offered("") or words[0].startswith("-"), line
        for at, word in enumerate(words):
            if word in ("|", "&&"):
                break
            if at > 0 and re.match(r"--\w", word) and (flags := offered(*words[:at], "-")):
                assert word.partition("=")[0] in [*flags, "--help"], line


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_generated_pages_are_current(world):
    def schemas(*flags):
        return world.devbox("policy", "schema", *flags, check=True).stdout

    pages = GENERATOR["pages"](schemas)
    stale = [page.name for page, text in pages.items() if TEXTS[page] != text]
    assert pages and not stale, "run python3 scripts/reference.py"


def test_each_reason_for_a_failure_is_listed():
    sources = "".join(file.read_text() for file in REPOSITORY.glob("proxy/**/*.cpp"))
    reasons = set(re.findall(r'[{(][45]\d\d,\s+"([a-z_]+)"', sources))
    listed = set(re.findall(r"`(\w+)`", TEXTS[REPOSITORY / "docs/reference/reasons.md"]))
    assert len(reasons) > 20 and reasons <= listed


def test_the_manual_is_short_and_each_page_opens_with_an_example():
    manual = {page: text for page, text in TEXTS.items() if page.parent.name == "docs"}
    assert 0 < sum(len(text.split()) for text in manual.values()) <= 14_000
    assert all("```" in text.partition("\n## ")[0] for text in manual.values())


def test_each_promise_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", TEXTS[REPOSITORY / "docs/internals/promises.md"]))
    defined = {name for file in REPOSITORY.glob("tests/e2e/test_*.py")
               for name in re.findall(r"(?m)^def (test_\w+)", file.read_text())}
    assert named and named <= defined
