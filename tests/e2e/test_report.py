"""The report of a real run, in Chromium."""

import json
import time
from pathlib import Path

import pytest

from browser import Page
from harness import wait_until


@pytest.fixture
def page(world):
    world.https("node.example.com")
    world.https("docs.example.org")
    world.policy({"network": {"allow": ["node.example.com"], "deny": ["bad.example.net"]}})
    world.devbox("run", "sh", "-c", """
        head -c 25000 /dev/zero | curl -s --data-binary @- https://node.example.com/upload
        curl -s https://bad.example.net/""", check=True)
    time.sleep(1)
    world.devbox("run", "curl", "-s", "https://docs.example.org/guide", check=True)
    page = Page(world, Path(world.devbox("report", check=True).stdout.strip()))
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    yield page
    assert "Runtime.exceptionThrown" not in [event["method"] for event in page.events]


def shows(page, *hosts):
    def listed():
        return sorted(line.split("/")[2] for line in page.evaluate(
            "[...document.querySelectorAll('#requests .mono')].map(cell => cell.innerText).join()"
        ).split(",") if line)
    return wait_until(lambda: listed() == sorted(hosts), f"the rows of {hosts}")


ALL = ("node.example.com", "bad.example.net", "docs.example.org")


def test_the_allow_line_is_copied_by_keyboard_and_works(world, page):
    page.tab_to("#denials .copy")
    page.press("Enter")
    wait_until(lambda: page.text("#said") == "Copied")
    world.sh(page.clipboard())
    world.devbox("run", "curl", "-sf", "https://docs.example.org/guide", check=True)


def test_it_reads_at_360_pixels(page):
    page.call("Emulation.setDeviceMetricsOverride", width=360, height=700, deviceScaleFactor=1,
              mobile=False)
    page.click("#requests tr")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    boxes = json.loads(page.evaluate("""JSON.stringify(["#hosts td", "#requests .mono", ".facts"]
        .map(selector => document.querySelector(selector).getBoundingClientRect()))"""))
    assert all(box["width"] > 130 and box["right"] <= 360 for box in boxes)
    assert boxes[0]["height"] < 60


def test_the_url_holds_the_filters_and_back_and_forward_follow_it(page):
    page.evaluate("decision.value = 'deny'; decision.dispatchEvent(new Event('change'))")
    page.type("#search", "docs")
    shows(page, "docs.example.org")
    assert page.evaluate("location.hash") == "#decision=deny&search=docs"
    for step, hosts, controls in [("back", ALL[1:], "deny,"), ("back", ALL, ","),
                                  ("forward", ALL[1:], "deny,")]:
        page.evaluate(f"history.{step}()")
        shows(page, *hosts)
        assert page.evaluate("[decision.value, search.value].join()") == controls
    page.evaluate("location.hash = 'sent=10000&page=9&order=took'")
    shows(page, "node.example.com")
    assert page.evaluate("[decision.value, sent.value, order.value].join()") == ",10000,took"


def test_a_search_takes_the_words_that_the_page_shows(page):
    for words, hosts in [("no rule", ALL[2:]), ("Denied", ALL[1:]), ("deny rule", ALL[1:2]),
                         ("allowed", ALL[:1]), ("denied guide", ALL[2:])]:
        page.type("#search", words)
        shows(page, *hosts)
        page.click("#reset")
        shows(page, *ALL)


def test_a_range_of_time_is_selected_by_dragging_or_by_keyboard(page):
    page.drag("#timeline", 0.999, 0.001)
    assert "from=" in page.evaluate("location.hash")
    shows(page, *ALL)
    filled = json.loads(page.evaluate("""JSON.stringify([...timeline.children].map(
        bar => !bar.title.endsWith(' 0 allowed, 0 denied')))"""))
    last = len(filled) - 1 - filled[::-1].index(True)
    page.drag("#timeline", 0.001, (last - 0.5) / len(filled))
    shows(page, *ALL[:2])
    page.click("#reset")
    page.tab_to("#timeline button")
    for _ in range(last - 1):
        page.press("ArrowRight", shift=True)
    page.press("Enter")
    shows(page, *ALL[:2])


def test_a_record_opens_by_keyboard_with_its_status_sizes_and_zone(page):
    page.call("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
    page.tab_to("#hosts tr")
    page.press("Enter")
    shows(page, "node.example.com")
    page.tab_to("#requests tr")
    page.press("Enter")
    facts = dict(line.split(maxsplit=1) for line in page.text(".facts").splitlines())
    assert facts["status"] == "200" and facts["sent"].startswith("25 kB (25,")
    assert facts["received"].endswith(" B") and facts["time"].endswith("+05:30")
    assert "exit 0" in page.text("#events") and "allow node.example.com" in page.text("#events")
