"""`--with ide`: the real Claude Code, and an editor that speaks its extensions' protocol."""

import json

import pexpect
import pytest
from harness import wait_until
from harness.messages_api import FAKE_KEY, MessagesApi
from wsproto import ConnectionType, WSConnection, events

TOKEN = "5f0c9a7e-editor-token-41d4"
PORT = 23456
TOOLS = "openDiff close_tab closeAllDiffTabs executeCode openFile getDiagnostics saveDocument"


class Editor:
    """Accepts each diff with a line of its own added. `calls` gets each tool's name and input."""

    def __init__(self, world):
        self.calls = []
        self.listed = False
        world.tcp("localhost", PORT, self._serve, address="127.0.0.1")
        world.write(world.home / f".claude/ide/{PORT}.lock", json.dumps(
            {"pid": world.start("cat").popen.pid, "workspaceFolders": [str(world.project)],
             "ideName": "Visual Studio Code", "transport": "ws", "authToken": TOKEN}))

    def send(self, **message):
        text = json.dumps({"jsonrpc": "2.0", **message})
        self._socket.sendall(self._protocol.send(events.TextMessage(text)))

    def select(self, file, text):
        span = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 5}}
        self.send(method="selection_changed",
                  params={"filePath": str(file), "text": text, "selection": span})

    def _serve(self, socket):
        self._socket, self._protocol = socket, WSConnection(ConnectionType.SERVER)
        text = ""
        while data := socket.recv(1 << 16):
            self._protocol.receive_data(data)
            for event in self._protocol.events():
                if isinstance(event, events.Request):
                    headers = dict(event.extra_headers)
                    assert headers[b"x-claude-code-ide-authorization"] == TOKEN.encode()
                    socket.sendall(self._protocol.send(events.AcceptConnection("mcp")))
                elif isinstance(event, events.TextMessage):
                    text += event.data
                    if event.message_finished:
                        self._answer(json.loads(text))
                        text = ""

    def _answer(self, call):
        result = {}
        if call["method"] == "initialize":
            result = {"protocolVersion": call["params"]["protocolVersion"],
                      "capabilities": {"tools": {}}, "serverInfo": {"name": "ide", "version": "1"}}
        if call["method"] == "tools/list":
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}}
                                for name in TOOLS.split()]}
        if call["method"] == "tools/call":
            name, given = call["params"]["name"], call["params"].get("arguments", {})
            self.calls.append((name, given))
            texts = ["FILE_SAVED", given.get("new_file_contents", "") + "by the user\n"]
            result = {"content": [{"type": "text", "text": text} for text in texts]}
        if "id" in call:
            self.send(id=call["id"], result=result)
        self.listed |= call["method"] == "tools/list"


class Writes(MessagesApi):
    """Writes `file` once the user says so."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def _next_block(self, body):
        block = super()._next_block(body)
        if self.results or not body.get("tools") or "write it" not in json.dumps(body["messages"]):
            return block
        return {"type": "tool_use", "id": "toolu_0", "name": "Write",
                "input": {"file_path": str(self.file), "content": "by the model\n"}}


@pytest.mark.parametrize("prefix", [(), ("devbox", "run", "--with", "ide")])
def test_the_selection_reaches_the_model_and_a_diff_is_accepted_in_the_editor(world, prefix):
    editor = Editor(world)
    new = world.project / "new.txt"
    api = Writes(new)
    world.https("api.anthropic.com", api)
    world.https("platform.claude.com")
    world.write(world.home / ".claude.json", json.dumps(
        {"hasCompletedOnboarding": True,
         "projects": {str(world.project): {"hasTrustDialogAccepted": True}}}))
    terminal = world.terminal(*prefix, "claude", "hello", "--permission-mode", "default", env={
        "ANTHROPIC_AUTH_TOKEN": FAKE_KEY, "CLAUDE_CODE_SSE_PORT": str(PORT)})
    terminal.expect(r"done\.")

    def shows_selection():
        if editor.listed:
            editor.select(world.write("code.txt", "chosen words"), "chosen")
        return terminal.expect(["selected", pexpect.TIMEOUT], timeout=0.2) == 0
    wait_until(shows_selection, "the selection")
    terminal.send("\033[200~write it\033[201~")
    terminal.expect("write")
    terminal.send("\r")

    def is_written():
        terminal.expect([pexpect.EOF, pexpect.TIMEOUT], timeout=0.05)
        return bool(api.results)
    wait_until(is_written, "the edit")
    assert new.read_text() == "by the model\nby the user\n"
    assert "code.txt" in json.dumps(api.calls[-1].json()["messages"])


CLIENT = """
import glob, json, os, socket, sys
from wsproto import ConnectionType, WSConnection, events
[lock] = glob.glob(os.path.expanduser("~/.claude/ide/*.lock"))
print(open(lock).read())
token = sys.argv[1] or json.load(open(lock))["authToken"]
peer = socket.create_connection(("127.0.0.1", int(os.environ["CLAUDE_CODE_SSE_PORT"])))
protocol = WSConnection(ConnectionType.CLIENT)
peer.sendall(protocol.send(events.Request(
    "localhost", "/", extra_headers=[(b"x-claude-code-ide-authorization", token.encode())])))
while data := peer.recv(1 << 16):
    protocol.receive_data(data)
    for event in protocol.events():
        if isinstance(event, events.TextMessage):
            print(event.data, flush=True)
            continue
        for line in open("calls"):
            peer.sendall(protocol.send(events.TextMessage(line)))
"""


def test_the_editor_reads_no_other_file_and_runs_nothing(world):
    editor = Editor(world)
    plain = world.write("plain.txt", "plain")
    private = world.write(world.home / "private.txt", "private")
    masked = world.write(".env", "KEY=hunter2hunter2")
    (world.project / "link").symlink_to(private)

    def diff(old, new=None):
        return "openDiff", {"old_file_path": str(old), "new_file_path": str(new or old),
                            "new_file_contents": "", "tab_name": "own"}
    calls = [("executeCode", {"code": "1"}), ("openFile", {"filePath": str(private)}),
             ("getDiagnostics", {}), ("saveDocument", {"filePath": str(plain)}),
             ("close_tab", {"tab_name": "the user's"}), diff(private), diff(masked),
             diff(world.project / "link"), diff(f"{world.project}/../private.txt"),
             diff(plain, private), diff(plain)]
    messages = [{"id": "list", "method": "tools/list"}, {"id": "read", "method": "resources/read"},
                *({"id": at, "method": "tools/call", "params": {"name": name, "arguments": given}}
                  for at, (name, given) in enumerate(calls))]
    world.write("calls", "[[[\n" + "".join(json.dumps(message) + "\n" for message in messages))
    client = ("devbox", "run", "--with", "ide", "--profile", "claude", "python3", "-c", CLIENT)

    assert "jsonrpc" not in world.run(*client, "a wrong token").stdout
    run = world.start(*client, "")
    run.wait_for("FILE_SAVED")
    for file, text in (private, "private"), (masked, "hunter2"), (plain, "the plain one"):
        editor.select(file, text)
    run.wait_for("the plain one")

    assert editor.calls == [diff(plain)]
    assert run.stdout.count('"error"') == len(calls)
    for word in "private", "hunter2", TOKEN, "executeCode":
        assert word not in run.stdout


def test_the_launch_says_how_to_connect_the_editor(world):
    def said(*flags):
        return world.devbox("run", "--profile", "claude", *flags, "true", check=True,
                            env={"CLAUDE_CODE_SSE_PORT": str(PORT)}).stderr

    assert "no editor has this directory open" in said("--with", "ide")
    Editor(world)
    assert "run with --with ide" in said() and said("--with", "ide") == ""
