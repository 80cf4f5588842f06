"""Registries whose packages have several versions, each of a given age."""

import base64
import datetime
import gzip
import hashlib
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from .origins import Handler, Request, Response
from .registries import static, tarball, zipped

# For each package, its versions in order, with their ages in hours.
Releases = Mapping[str, Mapping[str, float]]


def date(hours: float) -> str:
    time = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=hours)
    return f"{time:%Y-%m-%dT%H:%M:%S}Z"


def _negotiating(files: Mapping[str, Response], kind: str,
                 others: Mapping[str, Response]) -> Handler:
    """Serves `others` to a client that accepts `kind`. Compresses and revalidates documents."""
    def handle(request: Request) -> Response:
        prefers = kind in request.headers.get("accept", "") and unquote(request.path) in others
        response = static(others if prefers else files)(request)
        if response.status != 200 or not isinstance(response.body, str):
            return response
        body = response.body.encode()
        headers = {**response.headers, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(b"", 304, headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        return Response(body, 200, headers)
    return handle


def npm(url: str, releases: Releases) -> Handler:
    files, short = {}, {}
    for name, ages in releases.items():
        versions: dict[str, Any] = {}
        for version in ages:
            manifest = {"name": name, "version": version}
            archive = tarball({"package/package.json": json.dumps(manifest)})
            path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
            digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
            files[path] = Response(archive)
            versions[version] = {**manifest,
                                 "dist": {"tarball": url + path, "integrity": f"sha512-{digest}"}}
        document: dict[str, Any] = {"name": name, "dist-tags": {"latest": [*ages][-1]},
                                    "versions": versions}
        times = {version: date(age) for version, age in ages.items()}
        changed = {"modified": max(times.values())}
        files[f"/{name}"] = Response.json({**document, "time": {**changed, **times}})
        short[f"/{name}"] = Response.json({**document, **changed})
    return _negotiating(files, "install-v1", short)


def pypi(files_url: str, releases: Releases, kinds: str = "html json") -> Handler:
    """`kinds` are the documents that it has. "api" is PyPI's older one, and HTML has no dates."""
    files, modern = {}, {}
    for name, ages in releases.items():
        listed = []
        for version, age in ages.items():
            stem = f"{name.replace('-', '_')}-{version}"
            file = f"{stem}-py3-none-any.whl"
            files[f"/packages/{file}"] = Response(zipped({
                f"{stem}.dist-info/METADATA":
                    f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
                f"{stem}.dist-info/RECORD": ""}))
            listed.append({"filename": file, "url": f"{files_url}/packages/{file}", "hashes": {},
                           "upload-time": date(age)})
        links = "".join(f'<a href="{each["url"]}">{each["filename"]}</a><br>\n' for each in listed)
        files[f"/simple/{name}/"] = Response(links, headers={"Content-Type": "text/html"})
        if "json" in kinds:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": listed,
                    "versions": [*ages]}
            modern[f"/simple/{name}/"] = Response(
                json.dumps(page), headers={"Content-Type": "application/vnd.pypi.simple.v1+json"})
        if "api" in kinds:
            files[f"/pypi/{name}/json"] = Response.json({"releases": {
                version: [{"filename": each["filename"], "upload_time": each["upload-time"]}]
                for version, each in zip(ages, listed)}})
    return _negotiating(files, "simple.v1+json", modern)


def crates(files_url: str, releases: Releases) -> Handler:
    """For names of four letters or more."""
    files = {"/config.json": Response.json({"dl": f"{files_url}/crates"})}
    for name, ages in releases.items():
        lines = ""
        for version, age in ages.items():
            crate = tarball({f"{name}-{version}/src/lib.rs": "", f"{name}-{version}/Cargo.toml":
                             f'[package]\nname = "{name}"\nversion = "{version}"\n'})
            files[f"/crates/{name}/{version}/download"] = Response(crate)
            lines += json.dumps({"name": name, "vers": version, "deps": [], "features": {},
                                 "cksum": hashlib.sha256(crate).hexdigest(), "yanked": False,
                                 "pubtime": date(age)}) + "\n"
        files[f"/{name[:2]}/{name[2:4]}/{name}"] = Response(lines)
    return _negotiating(files, "", {})
