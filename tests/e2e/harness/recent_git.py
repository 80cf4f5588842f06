"""A world whose git is newer than Debian's."""

from pathlib import Path

from . import conda
from .world import World


def world_with_recent_git() -> World:
    prefix = Path("/usr/local/lib/git")
    world = World({prefix: conda.install(conda.RECENT_GIT).parents[1]})
    # It was built for the place where it is installed.
    world.write("/usr/local/bin/git", f"""#!/bin/sh
        export GIT_CONFIG_SYSTEM=/etc/gitconfig GIT_ATTR_NOSYSTEM=1
        export GIT_EXEC_PATH={prefix}/libexec/git-core
        export GIT_TEMPLATE_DIR={prefix}/share/git-core/templates
        exec {prefix}/bin/git "$@"\n""", 0o755)
    return world
