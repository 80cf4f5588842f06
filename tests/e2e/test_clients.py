"""Real clients work with no settings of their own, whether or not they see the proxy variables.

docs/internals/tested.md lists what is tested here.
"""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Response, registries, servers

PROXY_VARIABLES = [spelling(f"{scheme}_proxy") for scheme in ("http", "https", "all", "no")
                   for spelling in (str.lower, str.upper)]


@pytest.fixture(params=["with-variables", "without-variables"])
def sandboxed(world, request):
    """Runs a bash script under the given allow rules, and returns its output."""
    prefix = f"unset {' '.join(PROXY_VARIABLES)}\n" if request.param == "without-variables" else ""

    def run(rules, script):
        flags = [word for rule in rules for word in ("--allow", rule)]
        return world.devbox("run", "--proxy", *flags, "bash", "-ec", prefix + script,
                            check=True).stdout
    return run


def outcomes(world, host):
    return {(r["decision"], r["status"]) for r in world.logs() if r["host"] == host}


SOURCES = {
    "fetch.js": "fetch(process.argv[2]).then(r => r.text()).then(console.log)",
    "with_urllib.py": """
import sys, urllib.error, urllib.request
try:
    print(urllib.request.urlopen(sys.argv[1]).read().decode())
except urllib.error.HTTPError as refusal:
    print(refusal.read().decode())
""",
    "with_requests.py": "import requests, sys; print(requests.get(sys.argv[1]).text)",
    "fetch.go": """package main
import ("io"; "net/http"; "os")
func main() {
    response, err := http.Get(os.Args[1])
    if err != nil { panic(err) }
    io.Copy(os.Stdout, response.Body)
}""",
    "Fetch.java": """import java.net.URI;
import java.net.http.*;
class Fetch {
    public static void main(String[] arguments) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(arguments[0])).build();
        var text = HttpResponse.BodyHandlers.ofString();
        System.out.println(HttpClient.newHttpClient().send(request, text).body());
    }
}""",
}

FETCHERS = {
    "curl": "curl -sS",
    "wget": "wget -qO- --content-on-error",
    "node": "node fetch.js",
    "bun": "bun fetch.js",
    "urllib": "python3 with_urllib.py",
    "requests": "python3 with_requests.py",
    "go": "go run fetch.go",
    "java": "java Fetch.java",
    "chromium": "chromium --headless --dump-dom",
}


@pytest.mark.parametrize("client", FETCHERS)
def test_a_client_gets_an_allowed_page_and_an_explained_refusal(world, sandboxed, client):
    allowed, other = world.https("example.com"), world.https("example.org")
    for name, text in SOURCES.items():
        world.write(name, text)

    output = sandboxed(["example.com"], f"""{FETCHERS[client]} https://example.com/page
                                            {FETCHERS[client]} https://example.org/page || true""")

    assert "hello from example.com/page" in output
    assert "devbox allow" in output
    assert allowed.requests[0].target == "/page"
    other.assert_untouched()
    assert ("allow", 200) in outcomes(world, "example.com")
    assert ("deny", 403) in outcomes(world, "example.org")


def test_git_clones_and_pushes(world, sandboxed):
    remote = Path("/tmp/git/owner/repo.git")
    servers.bare_repository(world, remote)
    origin = world.https("github.com", servers.git_http(Path("/tmp/git")))
    # git sends a pack of more than 1 MiB in chunks.
    world.write("large", os.urandom(3 << 20))

    sandboxed(["@github", "@github-push:owner/repo"], f"""
        git clone -q https://github.com/owner/repo.git; cd repo; cp ../large .; git add large
        {servers.GIT} commit -qm Second; git push -q""")

    assert world.sh(f"git -C {remote} log --format=%s").stdout.split() == ["Second", "First"]
    assert origin.requests[-1].headers["transfer-encoding"] == "chunked"


def test_the_github_preset_fetches_but_does_not_push(world, sandboxed):
    servers.bare_repository(world, Path("/tmp/git/owner/repo.git"))
    origin = world.https("github.com", servers.git_http(Path("/tmp/git")))

    output = sandboxed(["@github"], f"""
        git clone -q https://github.com/owner/repo.git; cd repo; cat README
        {servers.GIT} commit -qm Second --allow-empty; git push || echo refused""")

    assert output == "hello\nrefused\n"
    assert [r["path"] for r in world.logs("--denied")] == ["/owner/repo.git/git-receive-pack"]
    assert not [r for r in origin.requests if r.path.endswith("git-receive-pack")]


BERRY = "/usr/local/lib/node_modules/yarn-berry/bin/yarn.js"
NODE_INSTALLERS = {
    "npm": ("@npm", "npm install", "node"),
    "pnpm": ("@npm", "pnpm install", "node"),
    "yarn": ("@yarn", "yarn install", "node"),
    "berry": ("@yarn", f"{BERRY} install", f"{BERRY} node"),
    "bun": ("@npm", "bun install", "bun"),
}
NODE_PACKAGES = ["@scope/greeting", *(f"package-{number}" for number in range(20))]


def node_project(world, *hosts):
    for host in hosts:
        world.https(host, registries.static(registries.npm_files(host, NODE_PACKAGES)))
    dependencies = dict.fromkeys(NODE_PACKAGES, "^1.0.0")
    world.write("package.json", json.dumps({"name": "project", "dependencies": dependencies}))
    world.write("main.js", "require('@scope/greeting')")


def default_registries(world):
    answers = world.sh("npm config get registry; yarn config get registry").stdout
    return {urlsplit(url).hostname for url in answers.split()}


@pytest.mark.parametrize("installer", NODE_INSTALLERS)
def test_node_packages_install_from_the_default_registry(world, sandboxed, installer):
    node_project(world, *default_registries(world))
    preset, install, node = NODE_INSTALLERS[installer]
    assert registries.GREETING in sandboxed([preset], f"{install}; {node} main.js")


@pytest.mark.parametrize("installer", ["npm", "pnpm", "yarn", "bun"])
def test_node_packages_install_from_the_users_mirror_with_no_flag(world, installer):
    node_project(world, "mirror.example.com")
    world.write(world.home / ".npmrc", "registry=https://mirror.example.com/\n")
    world.devbox("run", installer, "install", check=True)
    assert registries.GREETING in world.devbox("run", "node", "main.js", check=True).stdout


def test_pip_installs(world, sandboxed):
    for host in "pypi.org", "files.pythonhosted.org":
        world.https(host, registries.pypi())
    output = sandboxed(["@pypi"], "pip install -qt . greeting; python3 -m greeting")
    assert registries.GREETING in output


def test_cargo_builds(world, sandboxed):
    for host in "index.crates.io", "static.crates.io":
        world.https(host, registries.crates())
    world.write("Cargo.toml", '[package]\nname = "project"\nversion = "0.1.0"\nedition = "2021"\n'
                              '[dependencies]\ngreeting = "1"\n')
    world.write("src/main.rs", 'fn main() { println!("{}", greeting::TEXT) }')
    assert registries.GREETING in sandboxed(["@crates"], "cargo run -q")


def test_maven_resolves(world, sandboxed):
    central = world.https("repo.maven.apache.org", registries.maven_central())
    world.write("pom.xml", """<project><modelVersion>4.0.0</modelVersion>
        <parent><groupId>org.example</groupId><artifactId>greeting</artifactId>
        <version>1.0</version></parent><artifactId>project</artifactId></project>""")
    assert "BUILD SUCCESS" in sandboxed(["@maven"], "mvn --batch-mode --strict-checksums validate")
    assert central.requests[0].path.endswith("greeting-1.0.pom")


@pytest.mark.parametrize("rule, other_method", [
    ("grpc.example.com", "UNIMPLEMENTED"),
    ("POST grpc.example.com/test.Echo/Shout", "PERMISSION_DENIED"),
])
def test_grpc_streams_both_ways(world, sandboxed, rule, other_method):
    program = world.write("echo.py", (Path(__file__).parent / "programs/grpc_echo.py").read_text())
    address = world.address_of("grpc.example.com")
    pem = world.write("/tmp/server.pem", world.authority.issue("grpc.example.com"))
    world.serve(address, 443, "python3", program, "serve", address, pem)

    output = sandboxed([rule], "python3 echo.py call grpc.example.com")

    assert output.split() == ["OK", "goodbye", other_method]


def responses_api(request):
    """OpenAI's Responses API. Refusing the WebSocket with 426 makes Codex use plain requests."""
    if request.method != "POST" or request.path != "/v1/responses":
        return Response(status=426 if "upgrade" in request.headers else 404)
    message = {"type": "message", "role": "assistant", "id": "msg_1",
               "content": [{"type": "output_text", "text": "hello from the model"}]}
    events = [{"type": "response.created", "response": {"id": "resp_1"}},
              {"type": "response.output_item.done", "item": message},
              {"type": "response.completed", "response": {"id": "resp_1"}}]
    return Response((f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events),
                    headers={"Content-Type": "text/event-stream"})


def test_codex_completes_an_exchange(world):
    api = world.https("api.openai.com", responses_api)
    world.sh("git init -q")
    key = "sk-proj-" + "fake" * 12

    result = world.devbox("run", "codex", "exec", "go", env={"CODEX_API_KEY": key}, check=True)

    assert "hello from the model" in result.stdout
    assert [r.headers["authorization"] for r in api.requests if r.method == "POST"] == [
        f"Bearer {key}"]
