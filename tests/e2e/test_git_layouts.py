"""git in repositories that are set up otherwise than by default."""

from projects import PLANT, SECRET, Live, held, inside, make_repository


def test_gc_works_beside_a_work_tree_that_is_out_of_sight(world):
    make_repository(world)
    linked = world.home / "linked"
    world.sh(f"git worktree add -q {linked}; touch -d 2001-01-01 .git/worktrees/linked/index")
    assert inside(world, "git gc -q").stderr == ""
    assert world.sh("git status -sb", cwd=linked).stdout == "## linked\n"


def test_files_that_git_checks_out_with_crlf_count_as_its_content(world):
    make_repository(world, "echo '* text eol=crlf' >.gitattributes; echo A=1 >.env; "
                           "echo '{}' >.mcp.json")
    world.sh("""git switch -qc other; echo A=22 >.env; echo '{ }' >.mcp.json; git commit -qam other
                rm .env .mcp.json; git checkout -q .""")
    result = inside(world, "git status --short; git switch -q main; git status --short")
    assert result.stdout == "" and "held" not in result.stderr
    assert (world.project / ".mcp.json").read_bytes() == b"{}\r\n"
    assert (world.project / ".env").read_bytes() == b"A=1\r\n"


def test_borrowed_objects_are_named_and_can_be_granted(world):
    make_repository(world)
    clone, objects = world.home / "clone", world.project / ".git/objects"
    world.sh(f"git clone -q --shared . {clone}")
    assert "borrows objects from ~/project/.git/objects" in inside(world, "true", cwd=clone).stderr
    granted = inside(world, "git log --format=%s", "--ro", objects, cwd=clone)
    assert (granted.stdout, granted.stderr) == ("first\n", "")


def test_a_removed_remote_is_held(world):
    make_repository(world, "git remote add origin https://example.com/a.git")
    assert inside(world, "git remote remove origin; git remote").stdout == ""
    assert "-\turl = https://example.com/a.git" in world.devbox("changes", "diff").stdout
    assert world.sh("git remote").stdout == "origin\n"


def test_git_says_why_it_cannot_record_a_masked_file(world):
    make_repository(world)
    world.write(".env", f"KEY={SECRET}\n")
    result = inside(world, "git add -f .env", check=False)
    assert result.returncode != 0
    assert "devbox: git cannot record .env, which is masked" in result.stderr


def test_a_new_repository_in_a_subdirectory_ignores_masked_files(world):
    world.write("app/.env", f"KEY={SECRET}\n")
    world.write("app/file", "")
    assert inside(world, "cd app; git init -q; git add -A; git ls-files").stdout == "file\n"


def test_a_new_repository_takes_the_namesakes_of_hidden_files(world):
    world.policy({"fs": {"hide": ["private/notes"]}})
    for name in "private/notes", "notes":
        world.write(name, "text\n")
    assert inside(world, "git init -q; git add -A; git ls-files").stdout == ".devbox.json\nnotes\n"


def test_a_masked_file_that_the_host_moves_stays_out_of_git(world):
    make_repository(world)
    world.write("app/.env", f"KEY={SECRET}\n")
    live = Live(world)
    live.settle()
    world.sh("mv app moved")
    live.settle()
    assert live.run("git add -A; git ls-files") == "file\n"


def test_global_git_settings_in_a_project_of_dotfiles_are_guarded(world):
    settings = "[include]\npath = ~/project/local\n[core]\nhooksPath = ~/project/hooks\n"
    (world.home / ".gitconfig").symlink_to(world.write("gitconfig", settings))
    inside(world, f"""echo '[core] fsmonitor = {PLANT}' >notes; cp notes local
                      mkdir hooks; echo '{PLANT}' >hooks/pre-commit
                      cat notes >>gitconfig""")
    assert list(held(world)) == ["gitconfig", "hooks/pre-commit", "local"]
    assert world.sh("find . -type f | sort; cat gitconfig").stdout == (
        f"./gitconfig\n./notes\n{settings}")
