"""packages.min_age and packages.deny, with the current npm, pnpm, pip and uv, and with cargo."""

import contextlib
import json

import pytest
from harness import Response, current_tools, releases
from wire import Inside, ask, request

NPM, MIRROR = "registry.npmjs.org", "mirror.example.com"
AGES = {"1.0.0": 9000, "1.1.0": 49, "1.2.0": 47}
NAME = "left-pad"
ONE = {NAME: AGES}
AGE = {"min_age": "48h"}


@pytest.fixture
def world():
    with contextlib.closing(current_tools.world()) as made:
        made.env["NO_COLOR"] = "1"
        yield made


class Tool:
    """One package manager, and the public registry that has left-pad for it."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.ecosystem = {"pip": "pypi", "uv": "pypi", "cargo": "crates"}.get(name, "npm")
        hosts = {"npm": [NPM], "pypi": ["pypi.org", "files.pythonhosted.org"],
                 "crates": ["index.crates.io", "static.crates.io"]}[self.ecosystem]
        handler = getattr(releases, self.ecosystem)(f"https://{hosts[-1]}", ONE)
        self.origins = [world.https(host, handler) for host in hosts]

    def command(self, version=None):
        if self.ecosystem == "npm":
            self.world.write("package.json", json.dumps({"dependencies": {NAME: version or "^1"}}))
            own = {"npm": "--no-audit", "pnpm": "--config.minimum-release-age=0"}[self.name]
            return [self.name, "install", own]
        if self.ecosystem == "crates":
            self.world.write("src/main.rs", "fn main() {}")
            self.world.write("Cargo.toml", '[package]\nname = "p"\nversion = "0.1.0"\n'
                             f'[dependencies]\n{NAME} = "{"=" + version if version else "1"}"\n')
            return ["cargo", "fetch"]
        start = ["python", "-m", "pip"] if self.name == "pip" else ["uv", "pip"]
        own = ["--python", "python"] * (self.name == "uv")
        return [*start, "install", *own, "--target", "lib", f"Left_Pad=={version or '1.*'}"]

    def install(self, version=None):
        return self.world.devbox("run", *self.command(version))

    def served(self):
        return {version for origin in self.origins for seen in origin.requests
                for version in AGES if version in seen.path}


@pytest.fixture(params=["npm", "pnpm", "pip", "uv", "cargo"])
def tool(world, request):
    return Tool(world, request.param)


def test_a_range_resolves_to_what_is_old_enough(world, tool):
    world.policy({"packages": AGE}, trust=False)
    result = tool.install()
    assert result.returncode == 0, result.stdout + result.stderr
    assert tool.served() == {"1.1.0"}
    assert f"{tool.ecosystem}:{NAME}@1.1.0" in [each.get("operation") for each in world.logs()]


def test_a_young_pin_is_explained_and_the_remedy_works_in_spite_of_caches(world, tool):
    world.policy({"packages": AGE})
    result = tool.install("1.2.0")
    young = f"{tool.ecosystem}:{NAME}@1.2.0"
    assert result.returncode != 0 and not tool.served()
    assert f"{young} (47 h old)" in result.stderr and "packages.allow_new" in result.stderr
    world.policy({"packages": {**AGE, "allow_new": [young]}})
    result = tool.install("1.2.0")
    assert result.returncode == 0 and tool.served() == {"1.2.0"}, result.stdout + result.stderr


def test_a_denied_package_is_never_asked_for(world, tool):
    spelling = "Left-Pad" if tool.ecosystem == "npm" else "Left_Pad"
    world.policy({"packages": {"deny": [f"{tool.ecosystem}:{spelling}"]}}, trust=False)
    result = tool.install()
    assert result.returncode != 0 and "in packages.deny (.devbox.json" in result.stderr
    assert not [seen for origin in tool.origins for seen in origin.requests if "pad" in seen.path]


@pytest.mark.parametrize("name", ["npm", "pnpm", "cargo"])
def test_a_lockfile_gets_a_young_version_only_without_the_age(world, name):
    tool = Tool(world, name)
    assert tool.install().returncode == 0 and tool.served() == {"1.2.0"}
    assert f"{tool.ecosystem}:{NAME}@1.2.0" in [each.get("operation") for each in world.logs()]
    assert not world.logs("--reason", "package_dates")
    world.sh("rm -rf node_modules .pnpm-store; devbox clean --yes")
    for origin in tool.origins:
        origin.requests.clear()
    world.policy({"packages": AGE})
    result = tool.install()
    assert result.returncode != 0 and not tool.served(), result.stdout + result.stderr
    assert "1.2.0 (47 h old)" in result.stderr


@pytest.mark.parametrize("kinds, works", [("html json", True), ("html api", True), ("html", False)])
def test_the_users_mirror_is_held_to_the_age_with_its_login(world, kinds, works):
    inner = releases.pypi(f"https://{MIRROR}/py", ONE, kinds)

    def mirror(seen):
        if seen.headers.get("authorization") != "Basic bWU6ZmFrZS1wYXNzd29yZA==":
            return Response("", 401)
        seen.target = seen.target.removeprefix("/py")
        return inner(seen)
    origin = world.https(MIRROR, mirror)
    world.write(world.home / ".config/pip/pip.conf",
                f"[global]\nindex-url = https://me:fake-password@{MIRROR}/py/simple\n")
    world.policy({"packages": AGE})
    result = world.devbox("run", "python", "-m", "pip", "install", "--target", "lib", NAME)
    wheels = [seen.path for seen in origin.requests if seen.path.endswith(".whl")]
    assert wheels == ["/packages/left_pad-1.1.0-py3-none-any.whl"] * works, result.stderr
    if works:
        return
    assert "gives no dates" in result.stderr and '"allow_new": ["pypi:*"]' in result.stderr
    world.policy({"packages": {**AGE, "allow_new": ["pypi:*"]}})
    world.devbox("run", "python", "-m", "pip", "install", "--target", "lib", NAME, check=True)


@pytest.mark.parametrize("file, text, path", [
    (".npmrc", "@acme:registry={}/r/", f"{NAME}/-/{NAME}-1.2.0.tgz"),
    ("requirements.txt", "--index-url {}/r/simple\nx", "packages/left_pad-1.2.0-py3-none-any.whl"),
    ("pyproject.toml", '[[tool.uv.index]]\nurl = "{}/r/simple"',
     "packages/left_pad-1.2.0-py3-none-any.whl"),
    (".cargo/config.toml", '[registries.a]\nindex = "sparse+{}/r/"',
     f"crates/{NAME}/1.2.0/download")])
def test_a_registry_that_only_the_project_names_is_held_to_the_age(world, file, text, path):
    kind = {".npmrc": releases.npm, ".cargo/config.toml": releases.crates}.get(file, releases.pypi)
    inner = kind(f"https://{MIRROR}/r", ONE)

    def mirror(seen):
        seen.target = seen.target.removeprefix("/r")
        return inner(seen)
    origin = world.https(MIRROR, mirror)
    world.write(file, text.format(f"https://{MIRROR}") + "\n")
    world.policy({"network": {"allow": [MIRROR]}, "packages": AGE})
    run = Inside(world)
    assert run.get(MIRROR, f"/r/{path}").status == 403
    assert not [seen for seen in origin.requests if "1.2.0" in seen.path]
    assert run.get(MIRROR, f"/r/{path}".replace("1.2.0", "1.1.0")).status == 200


def test_the_project_cannot_rename_the_packages_of_a_known_registry(world):
    origin = world.https(NPM)
    world.write(".npmrc", f"registry=https://{NPM}/@bad\n")
    world.policy({"network": {"allow": [NPM]}, "packages": {"deny": ["npm:@bad/*"]}})
    result = world.devbox("run", "curl", "-sS", f"https://{NPM}/@bad/x")
    assert "packages.deny" in result.stdout and "packages.registries" in result.stderr
    origin.assert_untouched()


def test_a_download_from_an_unknown_host_is_denied_by_name_or_else_undated(world):
    origin = world.https(MIRROR)
    world.write(world.home / ".npmrc", f"init-author-url=https://{MIRROR}\n")
    world.policy({"network": {"allow": [MIRROR]},
                  "packages": {**AGE, "deny": ["npm:@a/bad", "pypi:bad", "crates:bad"]}})
    paths = ["/x/@a/bad/-/bad-1.0.0.tgz", "/x/Bad-1.0-py3-none-any.whl", "/x/bad-1.0.0.crate",
             "/crates/bad/1.0.0/download", "/x/good-1.0-py3-none-any.whl", "/x/bad-1.0.tgz",
             "/group/project/-/raw/main/data.tgz"]
    result = world.devbox("run", "curl", "-sS", *(f"https://{MIRROR}{path}" for path in paths))
    assert [seen.path for seen in origin.requests] == paths[-2:]
    assert "pypi:INDEX-URL" in result.stderr and "add pypi:good@1.0 to" in result.stderr
    world.policy({"network": {"allow": [MIRROR]}, "packages": {**AGE, "allow_new": ["pypi:good"]}})
    assert Inside(world).get(MIRROR, paths[-3]).status == 200


FILES = "files.example.net"


def split_mirror(world, ecosystem, handler=None):
    """A mirror whose files lie on a host that no setting names. Returns that host's origin."""
    handler = handler or getattr(releases, ecosystem)(f"https://{FILES}", ONE)
    world.https(MIRROR, handler)
    index = f"{ecosystem}:https://{MIRROR}" + "/simple" * (ecosystem == "pypi")
    world.policy({"network": {"allow": [MIRROR, FILES]},
                  "packages": {**AGE, "registries": [index]}})
    return world.https(FILES, handler)


@pytest.mark.parametrize("ecosystem, path", [
    ("npm", f"/{NAME}/-/{NAME}-@.tgz"), ("crates", f"/crates/{NAME}/@/download"),
    ("pypi", "/packages/left_pad-@-py3-none-any.whl")])
def test_a_mirrors_files_on_another_host_are_held_to_the_age(world, ecosystem, path):
    files, run = split_mirror(world, ecosystem), Inside(world)
    for target in path.replace("@", "1.2.0"), "/unlisted" + path.replace("@", "1.1.0"):
        assert run.get(FILES, target).status == 403
    files.assert_untouched()
    assert run.get(FILES, path.replace("@", "1.1.0")).status == 200


def test_a_listed_file_is_held_to_the_age_whatever_its_url(world):
    page = {"files": [{"filename": f"x-{version}.tar.gz", "upload-time": releases.date(age),
                       "url": f"//{FILES}/get?id={version}#sha256=0"}
                      for version, age in AGES.items()]}
    files, run = split_mirror(world, "pypi", lambda _: Response.json(page)), Inside(world)
    assert run.get(MIRROR, "/simple/x/").status == 200
    assert [run.get(FILES, f"/get?id={version}").status for version in AGES] == [200, 200, 403]
    assert len(files.requests) == 2


def test_an_installers_source_archive_is_held_to_the_age_if_a_mirror_lists_it(world):
    page = {"files": [{"filename": "x-1.0.tar.gz", "upload-time": releases.date(1),
                       "url": f"https://{FILES}/x-1.0.tar.gz"}]}
    files = split_mirror(world, "pypi", lambda _: Response.json(page))
    world.devbox("run", "curl", "-A", "uv/0.9", f"https://{FILES}/x-1.0.tar.gz",
                 f"https://{FILES}/cpython-3.13.0.tar.gz", check=True)
    assert [seen.path for seen in files.requests] == ["/cpython-3.13.0.tar.gz"]


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("name", ["x-1.0-py3-none-any.whl", "x-1.0.tar.gz"])
def test_a_mirrors_refusal_is_no_proof_that_it_does_not_list_a_file(world, status, name):
    url = f"https://{FILES}/{name}"
    page = {"files": [{"filename": name, "upload-time": releases.date(9000), "url": url}]}
    files = split_mirror(world, "pypi", lambda seen: (
        Response("", status) if "simple" in seen.path and "authorization" not in seen.headers
        else Response.json(page)))
    said = world.devbox("run", "curl", "-sw", "%{http_code}", "-A", "uv/0.9", url).stdout
    assert said.endswith("403") and f"{MIRROR}/simple/x/ answers {status}" in said
    assert "read that list first" in said and "packages.registries" not in said
    files.assert_untouched()
    world.devbox("run", "sh", "-ec", f"curl -fu me:pw https://{MIRROR}/simple/x/; "
                 f"curl -fA uv/0.9 {url}", check=True)
    assert len(files.requests) == 1


@pytest.mark.parametrize("name, passes", [
    ("cpython-3.12.7%2B20241016-x86_64-unknown-linux-gnu-install_only.tar.gz", True),
    ("graalpy-24.2.1-linux-amd64.tar.gz", True), ("x-unknown-linux-gnu-1.0.tar.gz", False)])
def test_python_itself_is_no_source_archive_of_a_mirror_that_needs_a_login(world, name, passes):
    files = split_mirror(world, "pypi",
                         lambda seen: Response("", 401 if "simple" in seen.path else 200))
    result = world.devbox("run", "curl", "-fA", "uv/0.9", f"https://{FILES}/{name}")
    assert (result.returncode == 0, len(files.requests)) == (passes, passes)


def test_a_registry_may_redirect_a_download_to_another_host(world):
    inner = releases.npm(f"https://{NPM}", ONE)
    world.https(NPM, lambda seen: inner(seen) if "tgz" not in seen.path else Response(
        "", 302, {"Location": f"https://{FILES}/cdn{seen.path}?signature=1"}))
    files = world.https(FILES)
    world.policy({"network": {"allow": [NPM, FILES]}, "packages": AGE})
    world.devbox("run", "curl", "-fL", f"https://{NPM}/{NAME}/-/{NAME}-1.1.0.tgz", check=True)
    assert len(files.requests) == 1


def test_a_request_for_dates_that_the_policy_refuses_is_logged_with_that_cause(world):
    origin = world.https(NPM)
    world.policy({"network": {"allow": [f"https://{NPM}/x/-/**"]}, "packages": AGE})
    world.devbox("run", "curl", "-sS", f"https://{NPM}/x/-/x-1.0.0.tgz", check=True)
    assert {each["reason"] for each in world.logs()} == {"no_rule", "package_undated"}
    origin.assert_untouched()


def test_scopes_tags_and_a_registry_that_the_policy_names(world):
    handler = releases.npm(f"http://{MIRROR}:4873", {"@acme/ui": AGES, "@other/ui": AGES})
    world.http(MIRROR, handler, port=4873)
    world.write(".npmrc", f"registry=http://{MIRROR}:4873/\n")
    world.write("package.json", "{}")
    world.policy({"network": {"allow": [f"{MIRROR}:4873"]}, "packages": {
        **AGE, "allow_new": ["npm:@acme/*"], "registries": [f"npm:http://{MIRROR}:4873/"]}})
    world.devbox("run", "npm", "add", "--no-audit", "@acme/ui@latest", "@other/ui", check=True)
    assert json.loads((world.project / "package.json").read_text())["dependencies"] == {
        "@acme/ui": "^1.2.0", "@other/ui": "^1.1.0"}
    reply = Inside(world).tcp(MIRROR, 4873)
    moved = ask(reply, request(f"{MIRROR}:4873", "/@other%2fui/latest"))
    assert moved.headers["Location"] == "/@other%2Fui/1.1.0"


def test_no_spelling_of_a_url_gets_past(world):
    origin = world.https(NPM, releases.npm(f"https://{NPM}", {**ONE, "@bad/x": AGES}))
    world.policy({"network": {"allow": [NPM]}, "packages": {**AGE, "deny": ["npm:@bad/*"]}})
    run, young = Inside(world), f"/{NAME}/-/{NAME}-1.2.0.tgz"
    for target in ["/@bad/x", "/@bad%2Fx", "/%40BAD%252fx/1.0.0", "//@bad/x/", "/y/../@bad/x",
                   young, young + "?x", young + "/", young.replace("1.2", "%31.2"), young.upper(),
                   young.replace("1.2", "v1.2"), f"/{NAME}/-/{NAME}-1.0.0.tgz/../{NAME}-1.2.0.tgz"]:
        assert run.get(NPM, target).status == 403, target
    with run.tls(NPM) as connection:
        override = request(NPM, "/y", fields=f"X-Original-URL: {young}\r\n")
        assert ask(connection, override).status == 403
    assert {seen.path.lower() for seen in origin.requests} == {f"/{NAME}"}
    assert run.get(NPM, young.replace("1.2", "1.1")).status == 200


def test_a_tunnel_to_a_registry_is_refused(world):
    origin = world.https(NPM)
    world.policy({"network": {"allow": [f"tcp://{NPM}:443"]}, "packages": AGE})
    assert world.devbox("run", "curl", "-k", f"https://{NPM}/x").returncode != 0
    origin.assert_untouched()
    assert world.logs()[0]["reason"] == "package_unknown"


def test_only_an_index_without_young_versions_is_revalidated(world):
    origin = world.https(NPM, releases.npm(f"https://{NPM}", {**ONE, "old": {"1.0.0": 99}}))
    world.policy({"network": {"allow": [NPM]}, "packages": AGE})
    run = Inside(world)
    assert run.get(NPM, f"/{NAME}").headers["ETag"] is None
    tag = run.get(NPM, "/old").headers["ETag"]

    def status(known):
        return ask(run.tls(NPM), request(NPM, "/old", fields=f"If-None-Match: {known}\r\n")).status
    assert status(tag) == 304
    assert status(origin.requests[-1].headers["if-none-match"]) == 200


def test_a_registry_in_trouble_lets_no_download_pass(world):
    origin = world.https(NPM, lambda seen: Response("", 200 if "tgz" in seen.path else 500))
    world.policy({"network": {"allow": [NPM]}, "packages": AGE})
    assert Inside(world).get(NPM, "/x/-/x-1.0.0.tgz").status == 502
    assert [seen.path for seen in origin.requests] == ["/x"]


def test_init_check_replay_and_the_report_know_packages(world):
    world.https(NPM, releases.npm(f"https://{NPM}", ONE))
    world.write("package.json", "{}")
    world.devbox("init", "--yes", check=True)
    old, young = (f"https://{NPM}/{NAME}/-/{NAME}-{version}.tgz" for version in ("1.0.0", "1.2.0"))
    world.devbox("run", "curl", "-so", "/dev/null", old, young, check=True)
    assert "packages.min_age" in world.devbox("policy", "check", young, check=True).stdout
    world.devbox("report", "--output", "report.html", check=True)
    assert "1.2.0 (47 h old)" in (world.project / "report.html").read_text()

    def changes(packages):
        world.policy({"network": {"allow": ["@npm"]}, "packages": packages})
        output = world.devbox("policy", "replay", ".devbox.json", "--json", check=True).stdout
        return [(each["operation"], each["draft"]["decision"])
                for each in map(json.loads, output.splitlines())]
    assert changes(AGE) == []
    assert changes({**AGE, "allow_new": [f"npm:{NAME}"]}) == [(f"npm:{NAME}@1.2.0", "allow")]
    assert (f"npm:{NAME}@1.0.0", "deny") in changes({"deny": ["npm:left-*"]})
    verdict = world.devbox("policy", "check", "--json", old)
    assert (verdict.returncode, json.loads(verdict.stdout)["reason"]) == (1, "package_denied")


@pytest.mark.parametrize("packages, cause", [
    ({"min_age": 48}, "give it a unit"), ({"deny": ["left-pad"]}, "must start with npm:"),
    ({"deny": ["npm:x@1.0.0"]}, "leave out the version"),
    ({"allow_new": ["npm:*"]}, "devbox trust")])
def test_a_bad_or_untrusted_entry_stops_the_launch(world, packages, cause):
    world.policy({"packages": packages}, trust=False)
    result = world.devbox("run", "true")
    assert result.returncode == 125 and cause in result.stderr
