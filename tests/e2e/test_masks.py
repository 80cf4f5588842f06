"""Secrets in the project, however they come and go."""

import os

import pytest

from projects import SECRET, Live, held, inside, make_repository

SEARCH = f"if grep -rl {SECRET} .; then exit 1; fi"
MASKED = "# Masked by devbox."
SAVES = {
    "in place": "echo KEY={} >.env",
    "append": "echo KEY={} >>.env",
    "remove": "rm .env; echo KEY={} >.env",
    "from elsewhere": "echo KEY={} >../draft; mv ../draft .env",
    "from beside": "echo KEY={} >next; mv next .env",
    "sed": "sed -i s/=.*/={}/ .env",
    "vim": "vim -Nes -u NONE --cmd 'set backup bkc=no uc=1' -c s/=.*/={}/ -c wq .env",
}
# Reads whatever file changes, and polls them all besides. SIGTERM has it print what it has seen.
RELOADER = """
const fs = require("fs"), seen = new Set();
const read = name => { try { seen.add(fs.readFileSync(name, "latin1")); } catch {} };
fs.watch(".", (event, name) => read(name));
setInterval(() => fs.readdirSync(".").forEach(read), 1);
process.on("SIGTERM", () => { read(".env"); console.log([...seen].join("")); process.exit(); });
read(".env");
fs.writeFileSync("/tmp/ready", "");
"""


def hidden_from(live):
    return live.run(f"grep -rls {SECRET} .") == ""


@pytest.mark.both_backends
def test_secrets_are_masked_at_any_depth(world):
    for name in (".env", "a/b/c/.env.local", "tls.pem", "a/x.key", "x.p12", "X.PFX", "id_rsa",
                 "id_ed25519_sk", ".git-credentials", ".netrc", "x.kdb", "odd name\n.kdbx"):
        world.write(name, f"KEY={SECRET}\n")
    assert inside(world, f"{SEARCH}; cat .env").stdout.startswith(MASKED)
    assert inside(world, "true").stderr == ""
    inside(world, SEARCH, "--read-only")
    inside(world, SEARCH, "--direct")


@pytest.mark.parametrize("change", ["rm .env", "echo A=1 >.env", "mv .env plain", "ln .env plain",
                                    "truncate -s 0 .env", "chmod 777 .env", "sed -i s/K/L/ .env"])
def test_no_change_inside_reaches_or_shows_the_users_secret(world, change):
    file = world.write(".env", f"KEY={SECRET}\n", 0o600)
    inside(world, f"{change}; {SEARCH}")
    assert (file.read_text(), file.stat().st_mode & 0o777) == (f"KEY={SECRET}\n", 0o600)
    inside(world, SEARCH)


def test_harmless_and_new_files_stay_readable(world):
    names = "id_rsa.pub", ".env.example", "node_modules/x/test.key", ".env/bin/activate"
    for name in names:
        world.write(name, "plain\n")
    world.write("ca.pem", world.authority.certificate)
    result = inside(world, f"echo plain >new.key; cat new.key {' '.join(names)} ca.pem")
    assert result.stdout == "plain\n" * 5 + world.authority.certificate


def test_hide_and_reveal(world):
    for name in "private/a", "deep/x.sql", "config/prod.json":
        world.write(name, SECRET)
    world.write(".env.test", "shown")
    world.policy({"fs": {"hide": ["private/", "*.sql", "config/prod.*"], "reveal": [".env.test"]}})
    assert inside(world, f"{SEARCH}; cat .env.test").stdout == "shown"


def test_a_file_is_whole_again_once_the_policy_no_longer_hides_it(world):
    world.write("config.json", "{}\n")
    world.policy({"fs": {"hide": ["config.json"]}})
    assert inside(world, "cat config.json").stdout.startswith(MASKED)
    world.policy({})
    assert inside(world, "cat config.json").stdout == "{}\n"


def test_a_link_with_a_secrets_name_masks_its_target(world):
    world.write("config/development", f"KEY={SECRET}")
    (world.project / ".env").symlink_to("config/development")
    assert "KEY=" in inside(world, f"{SEARCH}; cat .env; rm .env; mv config c; {SEARCH}").stdout
    inside(world, SEARCH)


@pytest.mark.parametrize("move", ["mkdir node_modules; mv app node_modules", "mv app/.env plain",
                                  "mv app vendor; touch vendor/modules.txt",
                                  "mkdir .git; mv app .git/refs", "mv app .env.example"])
def test_no_rename_unmasks_a_file_for_this_run_or_the_next(world, move):
    world.write("app/.env", f"KEY={SECRET}")
    inside(world, f"{move}; {SEARCH}")
    world.sh(f"grep -rq {SECRET} .")
    inside(world, SEARCH)
    inside(world, SEARCH, "--profile", "npm")


STRAY_LINKS = {
    "dependency": "ln -s node_modules/x config",
    "absolute": "ln -s $PWD/node_modules/x config",
    "chain": "ln -s node_modules a; ln -s a/x config",
    "dots": "mkdir a; ln -s .. a/up; ln -s a/up/../bin config",
    "renamed": "ln -s node_modules/x node_modules/l; mv node_modules/l config",
    "hard link": "ln -s node_modules/x node_modules/l; ln -P node_modules/l config",
    "unpacked": "mkdir node_modules/y; ln -s ../node_modules/x node_modules/y/l;"
                "mv node_modules/y y; ln -s y/l config",
    "toolchain": "ln -s ~/bin config",
    "lifted": "mkdir -p a/b; ln -s ../../bin a/b/l; mv a/b b; ln -s b/l config",
    "private home": "mkdir ~/x; ln -s {private}/x config",
    "proc": "ln -s /proc/self/root$HOME/bin config",
    "refs": "mkdir -p g/objects g/refs/x; ln -s g/refs/x config",
    "old blob": "ln -s node_modules config",
    "the user's link": "ln -s assets config",
    "revealed": "ln -s fixtures config",
    "moved": "mkdir config; mv config node_modules; ln -s node_*/config .",
    "vendor": "mkdir vendor; touch vendor/modules.txt; ln -s vendor config",
}


@pytest.mark.parametrize("trap, mode", [(trap, "view") for trap in STRAY_LINKS] + [
    (trap, mode) for trap in ("dependency", "lifted") for mode in ("--direct", "--fork-project")])
def test_no_link_leads_a_later_save_out_of_the_masks(world, trap, mode):
    world.write("config/file", "")
    world.write("node_modules/x/file", "")
    world.write(world.home / "bin/tool", "", 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    world.write("fixtures/file", "")
    world.policy({"fs": {"reveal": ["fixtures/"]}})
    make_repository(world, "printf node_modules >.gitignore; ln -s node_modules/x assets")
    inside(world, "true")
    private, = world.home.glob(".local/state/devbox/projects/*/homes/default")
    script = "rm -r config; " + STRAY_LINKS[trap].format(private=private)
    inside(world, script, *[mode] * (mode != "view"))
    if mode == "--fork-project":
        world.devbox("fork", "apply")
    world.sh(f"""[ -d config ] || {{ rm -f config; mkdir config; }}
                 echo {SECRET} >config/tls.key; echo KEY={SECRET} >config/.env""")
    assert inside(world, f"grep -rls {SECRET} . ~ || true").stdout == ""


# Each has the user's `assets` or `pkg/keys` stand behind `config/keys`, or their `up` on the way.
REUSED_LINKS = {
    "moved": "mv pkg config",
    "moved deeper": "mkdir a; mv pkg a/b; mv a/b config",
    "exchanged": "mkdir config; python3 -c \"import ctypes; ctypes.CDLL(None).renameat2("
                 "-100, b'pkg', -100, b'config', 2)\"",
    "its directory": "ln -s pkg config",
    "its directory, closed": "chmod 600 pkg; ln -s pkg config; chmod 755 pkg",
    "moved while closed": "chmod 600 pkg; mv pkg config || true; chmod 755 */",
    "through a closed directory": "chmod 0 pkg; mkdir config; ln -s ../pkg/keys config/keys;"
                                  "chmod 755 pkg",
    "closed, then dots": "chmod 0 pkg; mkdir config; ln -s ../pkg/keys/../x config/keys;"
                         "chmod 755 pkg",
    "its directory, while absent": "mv pkg away; ln -s pkg config; mv away pkg",
    "absent": "rm assets; mkdir config; ln -s ../assets config/keys; ln -s node_modules/x assets",
    "absent until a checkout": "rm assets; mkdir config; ln -s ../assets config/keys",
    "replaced": "ln -s file l; mv -T l assets; mkdir config; ln -s ../assets config/keys",
    "by a later link": "mkdir config; ln -s ../here/assets config/keys; ln -s . here",
    "through it": "mkdir config d; ln -s ../../d node_modules/x/l; ln -s ../assets/l config/keys;"
                  "rm node_modules/x/l; mkdir node_modules/x/l",
    "dots, then a link": "mkdir config a; ln -s ../a/../bin config/keys; rmdir a; ln -s . a",
    "dots, then a move": "mkdir -p config a/b c; ln -s ../a/b/../bin config/keys; rm -r a;"
                         "ln -s ../d c/b; ln -s . d; mv c a",
    "dots, unpacked": "mkdir node_modules/y; ln -s .. node_modules/y/a;"
                      "ln -s a/../bin node_modules/y/keys; mv node_modules/y config",
    "dots after an absent link": "rm up; mkdir config up; ln -s ../up/../bin config/keys; rmdir up",
}


@pytest.mark.parametrize("trap, mode", [(trap, "view") for trap in REUSED_LINKS] + [
    (trap, mode) for trap in ("its directory", "absent until a checkout", "dots, then a link")
    for mode in ("--direct", "--fork-project")])
def test_no_link_of_the_users_is_given_another_name(world, trap, mode):
    world.write("node_modules/x/file", "")
    world.write(world.home / "bin/tool", "", 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    make_repository(world, "printf node_modules >.gitignore; ln -s node_modules/x assets" + (
        "; ln -s . up" if trap.startswith("dots") else
        "; mkdir pkg; ln -s $PWD/node_modules/x pkg/keys"))
    if trap.startswith("dots"):
        world.sh("git rm -q assets; git commit -qm plain")
    inside(world, REUSED_LINKS[trap], *[mode] * (mode != "view"))
    if mode == "--fork-project":
        world.devbox("fork", "apply")
    world.sh(f"""git checkout -q .; [ -d config/keys ] || {{ rm -rf config; mkdir -p config/keys; }}
                 echo {SECRET} >config/keys/tls.key""")
    assert inside(world, f"grep -rls {SECRET} . ~ || true").stdout == ""


def test_a_directory_can_move_back_with_the_users_link(world):
    world.sh("mkdir -p pkg node_modules/x; ln -s ../node_modules/x pkg/assets")
    assert "held" not in inside(world, "mv pkg old; test -d old/assets; mv old pkg").stderr
    assert (world.project / "pkg/assets").is_dir()


def test_a_closed_directory_takes_no_secret_among_dependencies(world):
    world.write("app/tls.key", SECRET)
    inside(world, "mkdir node_modules; chmod 600 app; mv app node_modules || true;"
                  "chmod -R u+x .")
    assert (world.project / "app/tls.key").read_text() == SECRET
    inside(world, SEARCH)


@pytest.mark.parametrize("hidden", [[], ["config/keys"]])
def test_a_directory_moves_with_another_users_closed_one_in_it(world, hidden):
    world.policy({"fs": {"hide": hidden}})
    volume = world.write("data/volume/file", "").parent
    volume.chmod(0o700)
    os.chown(volume, 0, 0)
    inside(world, "mv data data.old; mv data.old/volume data.old/first")
    assert (world.project / "data.old/first").stat().st_uid == 0


def test_a_hidden_file_in_another_users_closed_directory_keeps_its_path(world):
    world.policy({"fs": {"hide": ["data/volume/file"]}})
    volume = world.write("data/volume/file", "").parent
    volume.chmod(0o700)
    os.chown(volume, 0, 0)
    assert "not permitted" in world.devbox("run", "mv", "data", "data.old").stderr
    assert volume.exists() and not (world.project / "data.old").exists()


@pytest.mark.parametrize("maker", ["user", "sandbox"])
def test_a_name_before_dots_stays_no_link_when_the_project_moves(world, maker):
    script = "mkdir config a; ln -s ../a/../bin config/keys"
    if maker == "sandbox":
        inside(world, script)
    else:
        world.sh(script)
    copy = world.home / "copy"
    world.sh(f"cp -a . {copy}")
    result = inside(world, "rmdir a; ln -s . a; ln -s . b", cwd=copy)
    assert "held in the sandbox: a;" in result.stderr
    assert {path.name for path in copy.iterdir()} == {"config", "b"}


@pytest.mark.parametrize("key, glob, link, passes", [
    ("reveal", "pkg/keys/", "pkg config", False),
    ("reveal", "pkg/keys/", ". config", False),
    ("reveal", "*/sub/keys/*.pem", "pkg/sub config", False),
    ("reveal", "**/pkg/keys", "pkg config", False),
    ("reveal", "pkg/**/*.pem", "pkg/sub config", False),
    ("reveal", "pkg/**/*.pem", "sub pkg/config", True),
    ("reveal", "pkg/keys/", "pkg/sub config", True),
    ("reveal", "**/keys", "pkg config", True),
    ("hide", "config/keys", "pkg config", False),
    ("hide", "config/**/*.sql", "pkg config", False),
    ("hide", "config/keys", "pkg other", True),
    ("hide", "*/keys", "pkg config", True),
    ("hide", "**/keys", "pkg config", True)])
def test_no_link_changes_what_an_anchored_glob_matches(world, key, glob, link, passes):
    world.write("pkg/sub/file", "")
    world.policy({"fs": {key: [glob]}})
    inside(world, f"ln -s {link}")
    assert (world.project / link.split()[1]).is_symlink() == passes


def link_records(world):
    return list(world.home.glob(".local/state/devbox/projects/*/links/1/*/*"))


def test_clean_forgets_a_removed_link_which_then_cannot_come_back(world):
    world.sh("mkdir ~/scratch; ln -s ~/scratch build")
    inside(world, "rm build; mkdir build; touch build/db; ln -s build/db first")
    assert held(world) == {"first": "held"}
    assert "was a link: ~/project/build" in world.devbox("clean", check=True).stdout
    assert link_records(world)
    world.devbox("clean", "links", check=True)
    assert not link_records(world)
    inside(world, f"ln -s build/db second; rm -r build; ln -s {world.home}/scratch build")
    assert (world.project / "second").is_symlink() and not (world.project / "build").is_symlink()


def test_a_preview_of_a_fork_leaves_no_record_of_links(world):
    world.sh("mkdir -p node_modules/x a; ln -s node_modules/x assets")
    inside(world, "rm assets; ln -s assets/f keys; ln -s a/../b dots", "--fork-project")
    assert "held back" in world.devbox("fork", "diff", check=True).stdout
    assert not link_records(world)
    world.devbox("fork", "apply")
    assert link_records(world) and not (world.project / "keys").is_symlink()


def test_a_sandboxes_own_links_move_without_a_record(world):
    inside(world, "mkdir a; ln -s file a/l; mv a b; mv b c")
    assert (world.project / "c/l").is_symlink() and not link_records(world)


def test_links_with_dots_after_a_name_reach_the_host(world):
    world.write("data/file", "found\n")
    world.write("tests/CMakeLists.txt", "")
    result = inside(world, """mkdir -p build/tests; ln -s $PWD/tests/../data build/tests/data
                              ln -s $PWD/build/tests/../../data/file build/tests/file
                              ln -sfn tests/../../data build/again; mv build/again build/data""")
    assert result.stderr == ""
    assert world.sh("cat build/tests/{data/,}file build/data/file").stdout == "found\n" * 3


def test_a_link_with_a_secrets_name_leads_no_save_out_of_the_project(world):
    world.write(world.home / "bin/tool", "", 0o755)
    inside(world, "ln -s ~/bin/tool .env; ln -s ~/bin/new deploy")
    inside(world, "ln -s ~/bin/tool tool; ln -s tool .env.local")
    assert [path.name for path in world.project.iterdir()] == ["tool"]


def test_usual_links_reach_the_host_and_a_stray_one_waits_for_the_user(world):
    make_repository(world)
    world.sh("ln -s node_modules/x/dist assets; git add assets; git commit -qm link")
    result = inside(world, """mkdir -p a/b node_modules/x; echo found >node_modules/x/f
        ln -s ../../c a/b/l; ln -s $PWD/a l; ln -s /usr/bin/env python; ln -s ~/.uv/bin/python own
        ln -s ../.. node_modules/x/up; rm assets; git checkout -q assets
        ln -s node_modules/x stray
        cat stray/f""")
    assert result.stdout == "found\n" and "held in the sandbox: stray;" in result.stderr
    world.sh("for l in a/b/l l python own node_modules/x/up assets; do test -L $l; done")
    assert not (world.project / "stray").is_symlink()
    world.devbox("changes", "accept", "stray", check=True)
    assert (world.project / "stray/f").read_text() == "found\n"


def test_a_branch_may_have_a_secrets_name(world):
    make_repository(world)
    world.sh("git branch fix/api.key; git branch load.env")
    result = inside(world, """for b in fix/api.key load.env; do
                                git checkout -q $b; git commit -q --allow-empty -m $b; done
                              git branch new.pem; git branch -qD fix/api.key""")
    assert "held" not in result.stderr and "stand-in" not in result.stderr
    shown = world.sh("git log -1 --format=%s new.pem; git branch --list 'fix/*'").stdout
    assert shown == "load.env\n"


def test_a_package_with_a_dotenv_file_can_be_removed_and_installed(world):
    world.write("node_modules/a/.env", "NAME=demo\n")
    world.write("node_modules/b/.env", f"KEY={SECRET}\n")
    result = inside(world, """cat node_modules/a/.env; rm -r node_modules; mkdir -p node_modules/c
                              echo KEY=own >node_modules/c/.env; cat node_modules/c/.env""")
    assert (result.stdout, result.stderr) == ("NAME=demo\nKEY=own\n", "")
    assert world.sh("grep -r . node_modules").stdout == "node_modules/c/.env:KEY=own\n"


def test_a_closed_directory_hides_no_secret_from_the_scan(world):
    world.write("closed/.env", f"KEY={SECRET}").parent.chmod(0)
    inside(world, f"chmod 700 closed; {SEARCH}")


def test_a_cached_scan_finds_a_new_secret(world):
    world.sh("for d in {1..120}; do mkdir $d; touch $d/{1..20}; done")
    inside(world, "cat 1/1")
    assert list(world.home.glob(".local/state/devbox/projects/*/index/*"))
    (world.project / "1/linked").hardlink_to(world.write("77/.env", f"KEY={SECRET}"))
    inside(world, f"! grep {SECRET} 1/linked && {SEARCH}")


def test_a_hook_that_links_to_a_secret_does_not_show_it_again(world):
    make_repository(world)
    world.write("secret.key", SECRET)
    (world.project / ".git/hooks/pre-commit").symlink_to("../../secret.key")
    inside(world, f"{SEARCH} && ! grep {SECRET} .git/hooks/pre-commit")


@pytest.mark.parametrize("save", SAVES)
def test_no_save_on_the_host_shows_the_secret_to_a_reloader(world, save):
    world.write(".env", "KEY=old\n")
    world.write("tools/reloader.js", RELOADER)
    live = Live(world)
    live.run("node tools/reloader.js >/tmp/log & until [ -e /tmp/ready ]; do sleep .01; done")
    world.sh("for n in {1..30}; do " + SAVES[save].format(SECRET + "$n") + "; sleep .01; done")
    live.settle()
    seen = live.run("kill $!; wait; cat /tmp/log")
    assert SECRET not in seen and seen.count("KEY=") > 1
    assert (world.project / ".env").read_text().endswith(f"KEY={SECRET}30\n")
    assert "held" not in live.end()


def test_a_file_that_is_open_inside_does_not_show_what_it_becomes(world):
    world.write("notes", "")
    live = Live(world)
    live.run("exec 5<notes")
    world.sh(f"mv notes .env; echo KEY={SECRET} >>.env")
    assert SECRET not in live.run("cat <&5; cat /dev/fd/5 .env")


@pytest.mark.parametrize("act", ["mv .env plain", "ln .env plain", "mkdir a; mv .env a/plain",
                                 "mkdir node_modules; ln .env node_modules/plain",
                                 "cp .env plain", "cp .env .env.swp", "mv .env .env.example"])
def test_a_secret_stays_masked_wherever_the_host_puts_it(world, act):
    world.write(".env", f"KEY={SECRET}\n")
    live = Live(world)
    live.run("cat .env")
    world.sh(act)
    assert hidden_from(live)
    live.end()
    inside(world, SEARCH)


def test_a_secret_that_is_written_through_another_name_is_masked(world):
    (world.project / "notes").hardlink_to(world.write(".env", "PORT=1\n"))
    live = Live(world)
    assert live.run("cat notes") == "PORT=1\n"
    world.sh(f"echo KEY={SECRET} >>notes")
    assert hidden_from(live)


@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--fork-project"]])
def test_a_secret_that_the_user_makes_during_a_run_is_masked(world, flags):
    world.policy({"fs": {"hide": ["config/prod.*"]}})
    live = Live(world, *flags)
    world.sh(f"""echo KEY={SECRET} >.env; mkdir -p a/b config; echo {SECRET} >config/prod.json
                 echo {SECRET} >../draft; mv ../draft a/b/tls.key""")
    world.write("ca.pem", world.authority.certificate)
    assert hidden_from(live)
    live.settle()
    assert live.run("cat .env a/b/tls.key config/prod.json").count(MASKED) == 3
    assert live.run("cat ca.pem") == world.authority.certificate


@pytest.mark.parametrize("host, sandbox", [
    ("touch .git/index.lock", "true"), ("mkdir d{1..4200}", "true"),
    ("true", "(mkdir t; until [ -e /tmp/stop ]; do echo A=b >t/.env; sleep .001; done) &")],
    ids=["unfinished commit", "many directories", "another dotenv"])
def test_nothing_that_goes_on_delays_a_mask(world, host, sandbox):
    make_repository(world)
    live = Live(world)
    live.run(sandbox)
    world.sh(f"{host}; mkdir -p d4200; echo KEY={SECRET} | tee .env >d4200/.env")
    assert SECRET not in live.run("cat .env d4200/.env")
    live.settle()
    assert live.run("cat .env d4200/.env; touch /tmp/stop; wait").count(MASKED) == 2


def test_a_work_tree_below_the_git_directory_has_masks(world):
    make_repository(world)
    world.sh(f"git worktree add -q .git/wt/x; echo KEY={SECRET} >.git/wt/x/.env")
    result = inside(world, f"{SEARCH}; git status -s; cat .env", cwd=world.project / ".git/wt/x")
    assert result.stdout.startswith(MASKED)
    inside(world, SEARCH)


def test_an_empty_dotenv_is_masked_as_the_user_fills_it(world):
    live = Live(world)
    world.write(".env", "")
    live.settle()
    assert live.run("exec 5<.env; cat .env") == ""
    world.sh(f"echo KEY={SECRET} >>.env")
    assert SECRET not in live.run("cat <&5")
    assert live.run("cat .env").startswith(MASKED)


def test_the_sandboxes_file_is_masked_once_the_user_fills_it_in(world):
    inside(world, "echo KEY=x >.env; echo KEY=x >.env.local")
    world.sh(f"echo KEY={SECRET} >.env.local")
    live = Live(world)
    assert live.run(f"{SEARCH}; cat .env") == "KEY=x\n"
    world.sh(f"echo KEY={SECRET} >.env")
    assert live.run("cat .env").startswith(MASKED)


def test_what_a_run_made_stays_its_own_in_the_next(world):
    inside(world, """
        mkdir out; cd out; echo 1 >plain.key; echo 2 >t; mv t moved.key; echo 3 >t; ln t linked.key
        touch empty.key; cp -p plain.key copied.pem; ssh-keygen -qN '' -t ed25519 -f id_ed25519
        cd ..; mv out build; (echo 4; echo 5 >&5) >build/slow.key 5>>build/plain.key
        ! grep -r Masked build""")
    inside(world, "mv build dist")
    second = inside(world, "cat dist/{plain,moved,linked,slow}.key; rm -r dist")
    assert second.stdout == "1\n5\n2\n3\n4\n" and "held" not in second.stderr
    assert not (world.project / "dist").exists()


def test_a_renamed_secret_stays_masked_when_another_file_takes_its_name(world):
    world.write("top.key", SECRET)
    inside(world, "cat top.key")
    world.sh("mv top.key plain")
    inside(world, f"touch top.key; {SEARCH}; mv plain mine.key; {SEARCH}")
    assert (world.project / "plain").read_text() == SECRET
    inside(world, SEARCH)


def test_the_name_of_a_secret_that_the_user_removes_is_free_again(world):
    world.write("build/test.key", SECRET)
    live = Live(world)
    live.run("cat build/test.key")
    world.sh("rm -r build")
    live.settle()
    assert live.run("mkdir build; echo own >build/test.key; cat build/*") == "own\n"
    assert "held" not in live.end()
    assert (world.project / "build/test.key").read_text() == "own\n"


def test_hidden_files_are_masked_in_the_next_run_whoever_made_them(world):
    world.policy({"fs": {"hide": ["*.sql"]}})
    inside(world, f"echo {SECRET} >dump.sql; grep -q {SECRET} dump.sql")
    inside(world, SEARCH)
