"""An image that the user pastes reaches the agent, and the sandbox can take none by itself."""

import base64
import json
import struct
import zlib

import pytest
from harness import wait_until
from harness.messages_api import FAKE_KEY, MessagesApi
from harness.responses_api import ResponsesApi


def png():
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 2, 0, 0, 0))
            + chunk(b"IDAT", zlib.compress(b"\0abcdef" * 2)) + chunk(b"IEND", b""))


def paste(text):
    return f"\033[200~{text}\033[201~"


def copy_to_clipboard(world, image):
    world.start("Xvfb", ":7", "-noreset", "-displayfd", "1").wait_for("7")
    world.env["DISPLAY"] = ":7"
    world.start("xclip", "-quiet", "-selection", "clipboard", "-target", "image/png", image)
    wait_until(lambda: "image/png" in world.run("xclip", "-selection", "clipboard", "-target",
                                                "TARGETS", "-out").stdout, "the clipboard")


def start_claude(world):
    api = MessagesApi()
    world.https("api.anthropic.com", api)
    world.https("platform.claude.com")
    world.write(world.home / ".claude.json",
                json.dumps({"projects": {str(world.project): {"hasTrustDialogAccepted": True}}}))
    terminal = world.terminal("devbox", "run", "claude", "hello",
                              env={"ANTHROPIC_AUTH_TOKEN": FAKE_KEY})
    return api, terminal


def start_codex(world):
    api = ResponsesApi()
    world.https("gateway.example.com", api)
    world.write(world.home / ".codex/config.toml", f"""model = "own"
        model_provider = "own"
        model_providers.own = {{name = "Own", base_url = "https://gateway.example.com/v1"}}
        projects."{world.project}".trust_level = "trusted" """)
    return api, world.terminal("devbox", "run", "codex", "hello")


@pytest.mark.parametrize("start", [start_claude, start_codex])
@pytest.mark.parametrize("source", ["clipboard", "path"])
def test_a_pasted_image_reaches_the_model(world, start, source):
    image = world.write(world.home / "Pictures/Screen shot.png", png())
    if source == "clipboard":
        copy_to_clipboard(world, image)
    api, terminal = start(world)
    terminal.expect(r"done\.")

    terminal.send("\026" if source == "clipboard" else paste(f"'{image}' "))
    terminal.expect("#1")
    terminal.send("\r")

    wait_until(lambda: any(base64.b64encode(png()).decode() in json.dumps(call.json())
                           for call in api.calls), "the image")


def test_the_sandbox_takes_no_image_by_itself(world):
    image = world.write(world.home / "Pictures/private.png", png())
    hidden = world.write(world.home / "Scans/passport.png", png())
    text = world.write(world.home / "notes.png", "no image")
    copy_to_clipboard(world, image)
    world.policy({"fs": {"hide": ["~/Scans"]}})
    link = world.project / "innocent.png"
    terminal = world.terminal("devbox", "run", "--profile", "claude", "bash", "-c", rf"""
        stty -echo -icanon; ln -s {image} {link}
        xclip -selection clipboard -target image/png -out >taken
        printf '\026{paste(image)}\033]52;c;%s\a<ready>' "$(printf {image} | base64)"
        head -1 >typed; ls /run/devbox >listed""")
    terminal.expect_exact("<ready>")
    pastes = "".join(map(paste, [image, link, hidden, text])) + "\n"

    terminal.send(pastes)

    terminal.expect("the sandbox may have put that on the clipboard")
    assert terminal.wait() == 0
    assert (world.project / "typed").read_text() == pastes
    assert not (world.project / "taken").read_bytes()
    assert "pasted" not in (world.project / "listed").read_text()
