"""OCI images made of this machine's own programs, and a real registry to serve them."""

import gzip
import hashlib
import io
import json
import os
import platform
import re
import subprocess
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import machine
from .world import World

OCI = "application/vnd.oci.image"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def _names(relations: str) -> list[str]:
    return re.findall(r"(?:^|[,|])\s*([\w.+-]+)", relations)


class Layer:
    """A tar file in memory. Names are taken as written, so a test can make a malformed one."""

    def __init__(self, owner: tuple[int, int] = (0, 0)) -> None:
        self._owner = owner
        self._bytes = io.BytesIO()
        self._tar = tarfile.open(fileobj=self._bytes, mode="w")
        self._copied: set[Path] = set()

    def entry(self, name: str, kind: bytes, mode: int = 0o755, target: str = "",
              content: bytes = b"") -> "Layer":
        header = tarfile.TarInfo(name)
        header.type, header.mode, header.linkname, header.size = kind, mode, target, len(content)
        header.uid, header.gid = self._owner
        self._tar.addfile(header, io.BytesIO(content))
        return self

    def file(self, name: str, content: str | bytes = "", mode: int = 0o644) -> "Layer":
        data = content.encode() if isinstance(content, str) else content
        return self.entry(name, tarfile.REGTYPE, mode, content=data)

    def directory(self, name: str, mode: int = 0o755) -> "Layer":
        return self.entry(name, tarfile.DIRTYPE, mode)

    def link(self, name: str, target: str) -> "Layer":
        return self.entry(name, tarfile.SYMTYPE, target=target)

    def copy(self, paths: Iterable[str | Path]) -> "Layer":
        """This machine's files, each with the directories and links that lead to it."""
        for path in map(Path, paths):
            if path == path.parent:
                continue
            if path.parent not in self._copied:
                self.copy([path.parent])
                self._copied.add(path.parent)
            path = Path(os.path.normpath(path.parent.resolve() / path.name))
            if path == path.parent or path in self._copied or not path.exists():
                continue
            self._copied.add(path)
            self._tar.add(path, recursive=False)
            if path.is_symlink():
                self.copy([path.parent / path.readlink()])
        return self

    def programs(self, *paths: str | Path) -> "Layer":
        """This machine's programs, with their libraries."""
        listing = subprocess.run(["ldd", *paths], capture_output=True, text=True).stdout
        return self.copy([*paths, *re.findall(r"(/\S+) \(0x", listing)])

    def packages(self, depends: str) -> "Layer":
        """This machine's Debian packages that `depends` needs, with dpkg's record of them."""
        records: dict[str, str] = {}
        providers: dict[str, str] = {}
        for record in Path("/var/lib/dpkg/status").read_text().strip().split("\n\n"):
            fields = dict(re.findall(r"(?m)^(\S+): (.*)", record))
            if fields["Status"].endswith(" installed"):
                records[fields["Package"]] = record
                for name in _names(fields.get("Provides", "")):
                    providers[name] = fields["Package"]
        providers |= {name: name for name in records}
        chosen: set[str] = set()
        wanted = depends.split(",")
        while wanted:
            name = next(providers[name] for name in _names(wanted.pop()) if name in providers)
            if name not in chosen:
                chosen.add(name)
                for line in re.findall(r"(?m)^(?:Pre-)?Depends: (.*)", records[name]):
                    wanted += line.split(",")
        files = subprocess.check_output(["dpkg-query", "--listfiles", *chosen], text=True)
        self.copy(re.findall(r"(?m)^/(?!usr/share/(?:doc|locale|man)/).*", files))
        return self.file("var/lib/dpkg/status", "".join(records[name] + "\n\n" for name in chosen))

    def finish(self) -> bytes:
        self._tar.close()
        return self._bytes.getvalue()


def busybox() -> Layer:
    """A system without a C library, as in Alpine no glibc is."""
    layer = Layer().directory("busybox").directory("etc").directory("tmp", 0o1777)
    layer.file("busybox/busybox", Path("/bin/busybox").read_bytes(), 0o755)
    for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
        if applet != "busybox":
            layer.link(f"busybox/{applet}", "busybox")
    layer.directory("usr").directory("usr/bin").link("bin", "usr/bin")
    layer.link("usr/bin/sh", "/busybox/sh").link("usr/bin/env", "/busybox/env")
    layer.file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:999:999::/tmp:/bin/sh\n")
    return layer.file("etc/group", "root:x:0:\napp:x:999:\n")


def write_image(path: Path, name: str, *layers: Layer | bytes, compress: bool = False,
                architecture: str = ARCHITECTURE, **config: Any) -> str:
    """Writes an OCI archive, and returns the digest of its manifest."""
    # Debian 12's skopeo gives the parts their owners, which a user can do only for their own.
    archive = Layer((machine.UID, machine.GID)).directory("blobs").directory("blobs/sha256")
    archive.file("oci-layout", '{"imageLayoutVersion": "1.0.0"}')

    def digest(content: bytes) -> str:
        return f"sha256:{hashlib.sha256(content).hexdigest()}"

    def blob(kind: str, value: bytes | Mapping[str, Any]) -> dict[str, Any]:
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        archive.file("blobs/" + digest(content).replace(":", "/"), content)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(content), "size": len(content)}

    tars = [layer.finish() if isinstance(layer, Layer) else layer for layer in layers]
    manifest = blob("manifest.v1+json", {
        "schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json",
        "config": blob("config.v1+json", {
            "os": "linux", "architecture": architecture,
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/busybox"], **config},
            "rootfs": {"type": "layers", "diff_ids": list(map(digest, tars))}}),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(tar, 1)) if compress
                   else blob("layer.v1.tar", tar) for tar in tars]})
    manifest["annotations"] = {"org.opencontainers.image.ref.name": name}
    archive.file("index.json", json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    path.write_bytes(archive.finish())
    return str(manifest["digest"])


def parts_of(path: Path) -> dict[str, bytes]:
    """The blobs of an archive, by digest."""
    with tarfile.open(path) as archive:
        return {"sha256:" + Path(entry.name).name: file.read() for entry in archive
                if (file := archive.extractfile(entry))}


class Registry:
    """Debian's docker-registry, under `name` in the world."""

    def __init__(self, world: World, name: str) -> None:
        self._world, self._name = world, name
        address, directory = world.address_of(name), Path("/tmp") / name
        pem = str(world.write(directory / "tls.pem", world.authority.issue(name)))
        self.repositories = directory / "docker/registry/v2/repositories"
        config = world.write(directory / "config.yml", json.dumps({
            "version": 0.1, "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(directory)}},
            "http": {"addr": f"{address}:443", "tls": {"certificate": pem, "key": pem}},
        }))
        with world.network.far_side():
            Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
        self.server = world.serve(address, 443, "docker-registry", "serve", config)

    def push(self, archive: Path, repository: str) -> None:
        self._world.run("skopeo", "--insecure-policy", "copy", "--quiet", f"oci-archive:{archive}",
                        f"docker://{self._name}/{repository}", check=True)
