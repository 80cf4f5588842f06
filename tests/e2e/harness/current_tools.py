"""A world whose package managers are the current ones."""

from pathlib import Path

from . import conda, machine, npm
from .world import World

LIB = Path("/usr/local/lib")
MODULES = LIB / "current/node_modules"
BERRY = machine.NODE_MODULES / "yarn-berry/bin/yarn.js"


def link(name: str, program: Path) -> None:
    (machine.PROGRAMS / name).unlink(missing_ok=True)
    (machine.PROGRAMS / name).symlink_to(program)


def world() -> World:
    shared = {LIB / package.partition("=")[0]: conda.install(package, dependencies).parents[1]
              for package, dependencies in conda.CURRENT_TOOLS.items()}
    programs: dict[str, str | Path] = {
        "node": "nodejs/bin/node", "python": "pip/bin/python", "uv": "uv/bin/uv", "go": "go/bin/go",
        "mvn": "maven/bin/mvn", "gradle": "gradle/bin/gradle", "pnpm": MODULES / "pnpm/pnpm",
        "yarn": BERRY, **{name: MODULES / ".bin" / name for name in ("npm", "npx", "corepack")}}
    made = World({**shared, MODULES: npm.install(npm.CURRENT_TOOLS)})
    for name, program in programs.items():
        link(name, LIB / program)
    # The builds of conda-forge and npm do not look for the machine's roots.
    made.env |= dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(machine.BUNDLE))
    made.env["OPENSSL_CONF"] = "/dev/null"
    return made
