"""Handlers that serve packages as the public registries do. Each package prints GREETING."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from .origins import Handler, Request, Response

GREETING = "hello from the package"


def static(files: Mapping[str, Response]) -> Handler:
    def handle(request: Request) -> Response:
        return files.get(unquote(request.path)) or Response("not found", 404)
    return handle


def tarball(files: Mapping[str, str]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


def zipped(files: Mapping[str, str]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as bundle:
        for name, text in files.items():
            bundle.writestr(name, text)
    return archive.getvalue()


def npm_files(host: str, names: Iterable[str],
              content: Mapping[str, str] = {}) -> dict[str, Response]:
    """Version 1.0.0 of each named package, by path."""
    files = {"/-/npm/v1/security/advisories/bulk": Response.json({})}
    for name in names:
        manifest = {"name": name, "version": "1.0.0"}
        archive = tarball({"package/package.json": json.dumps(manifest),
                           "package/index.js": f"console.log('{GREETING}')", **content})
        path = f"/{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
        digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        dist = {"tarball": f"https://{host}{path}", "shasum": hashlib.sha1(archive).hexdigest(),
                "integrity": f"sha512-{digest}"}
        files[path] = Response(archive)
        files[f"/{name}"] = Response.json({
            "name": name, "dist-tags": {"latest": "1.0.0"},
            "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
            "versions": {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}}})
    return files


def pypi() -> Handler:
    """The package `greeting`, for pypi.org and files.pythonhosted.org."""
    path = "/packages/ab/cd/greeting-1.0-py3-none-any.whl"
    wheel = zipped({
        "greeting.py": f"print('{GREETING}')",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeting-1.0.dist-info/RECORD": ""})
    page = f'<!DOCTYPE html><a href="https://files.pythonhosted.org{path}">greeting</a>'
    return static({"/simple/greeting/": Response(page, headers={"Content-Type": "text/html"}),
                   path: Response(wheel)})


def crates() -> Handler:
    """The crate `greeting`, for index.crates.io and static.crates.io."""
    crate = tarball({
        "greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
        "greeting-1.0.0/src/lib.rs": f'pub const TEXT: &str = "{GREETING}";'})
    return static({
        "/config.json": Response.json({"dl": "https://static.crates.io/crates"}),
        "/gr/ee/greeting": Response.json({"name": "greeting", "vers": "1.0.0", "deps": [],
                                          "cksum": hashlib.sha256(crate).hexdigest(),
                                          "features": {}, "yanked": False}),
        "/crates/greeting/1.0.0/download": Response(crate)})


def maven_central() -> Handler:
    """The parent project org.example:greeting:1.0."""
    pom = ("<project><modelVersion>4.0.0</modelVersion><groupId>org.example</groupId>"
           "<artifactId>greeting</artifactId><version>1.0</version><packaging>pom</packaging>"
           "</project>")
    path = "/maven2/org/example/greeting/1.0/greeting-1.0.pom"
    return static({path: Response(pom),
                   f"{path}.sha1": Response(hashlib.sha1(pom.encode()).hexdigest())})
