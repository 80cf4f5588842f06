"""Secrets in the project."""

import pytest

from harness import wait_until
from projects import SECRET, Live, inside, make_repository, unmounted

SEARCH = f"if grep -rl {SECRET} .; then exit 1; fi"
SAVES = {
    "rename": "printf 'KEY={}' >/tmp/draft; cp /tmp/draft ../draft; mv ../draft .env",
    "remove": "rm .env; printf 'KEY={}' >.env",
}


def test_secrets_are_masked_at_any_depth_and_named_once(world):
    for name in (".env", "a/b/c/.env.local", "tls.pem", "a/x.key", "x.p12", "X.PFX", "id_rsa",
                 "id_ed25519_sk", ".git-credentials", ".netrc", "x.kdb", "odd name\n.kdbx"):
        world.write(name, f"KEY={SECRET}\n")
    first = inside(world, f"{SEARCH}; cat .env; ! rm .env && ! echo >.env && ! ln .env copy")
    assert "KEY=masked-by-devbox" in first.stdout
    assert "masked .env" in first.stderr and "reveal" in first.stderr
    assert inside(world, SEARCH).stderr == ""
    inside(world, SEARCH, "--read-only")


def test_harmless_and_new_files_stay_readable(world):
    names = "id_rsa.pub", ".env.example", "node_modules/x/test.key", ".env/bin/activate"
    for name in names:
        world.write(name, "plain\n")
    world.write("ca.pem", world.authority.certificate)
    result = inside(world, f"echo plain >new.key; sleep .2; cat new.key {' '.join(names)} ca.pem")
    assert result.stdout == "plain\n" * 5 + world.authority.certificate


def test_hide_and_reveal(world):
    for name in "private/a", "deep/x.sql", "config/prod.json":
        world.write(name, SECRET)
    world.write(".env.test", "shown")
    world.policy({"fs": {"hide": ["private/", "*.sql", "config/prod.*"], "reveal": [".env.test"]}})
    assert inside(world, f"{SEARCH}; cat .env.test").stdout == "shown"


def test_a_link_with_a_secrets_name_masks_its_target(world):
    world.write("config/development", f"KEY={SECRET}")
    (world.project / ".env").symlink_to("config/development")
    assert "KEY=" in inside(world, f"{SEARCH}; cat .env").stdout


def test_no_rename_unmasks_a_file_for_this_run_or_the_next(world):
    world.write("app/.env", f"KEY={SECRET}")
    world.write("top.key", SECRET)
    inside(world, "mkdir node_modules; ! mv app node_modules/ && ! mv top.key plain")
    inside(world, unmounted("os.rename('top.key', 'plain', **project); "
                            "os.rename('app', 'node_modules/app', **project)") + f"; {SEARCH}")
    assert (world.project / "plain").read_text() == SECRET
    inside(world, SEARCH)


def test_a_closed_directory_hides_no_secret_from_the_scan(world):
    world.write("closed/.env", f"KEY={SECRET}").parent.chmod(0)
    inside(world, f"chmod 700 closed; {SEARCH}")


def test_a_cached_scan_finds_a_new_secret(world):
    world.sh("for d in {1..120}; do mkdir $d; touch $d/{1..20}; done; sleep .1")
    inside(world, "true")
    assert list(world.home.glob(".local/state/devbox/projects/*/tree"))
    world.write("77/.env", f"KEY={SECRET}")
    inside(world, SEARCH)


def test_more_masks_than_bwrap_takes_arguments(world):
    world.sh(f"mkdir keys; for n in {{1..3100}}; do echo {SECRET} >keys/$n.key; done")
    inside(world, SEARCH)


def test_a_hook_that_links_to_a_secret_does_not_show_it_again(world):
    make_repository(world)
    world.write("secret.key", SECRET)
    (world.project / ".git/hooks/pre-commit").symlink_to("../../secret.key")
    inside(world, f"{SEARCH} && ! grep {SECRET} .git/hooks/pre-commit")


@pytest.mark.parametrize("save", SAVES)
def test_a_save_on_the_host_is_masked_again_and_reported(world, save):
    world.write(".env", "KEY=old")
    live = Live(world)
    world.sh(SAVES[save].format(SECRET))
    wait_until(lambda: "masked-by-devbox" in live.run("cat .env"))
    assert ".env was replaced from outside" in live.end()


def test_an_editors_swap_file_is_masked(world):
    world.write(".env", "KEY=old")
    live = Live(world)
    live.settle()
    world.write(".env.swp", SECRET)
    wait_until(lambda: "Masked" in live.run("cat .env.swp"))


@pytest.mark.parametrize("save", SAVES)
def test_race_free_masks_beat_a_polling_reader(world, save):
    world.write(".env", "KEY=old")
    world.write("source", "old")
    world.policy({"fs": {"race_free": True}})
    live = Live(world)
    live.run("(while [ ! -e /tmp/stop ]; do read -rd '' text <.env; [[ $text = *masked* ]] || "
             "echo \"seen $text\"; done >/tmp/log) &")
    world.sh("for n in {1..100}; do " + SAVES[save].format(SECRET) + "; done")
    assert live.run("touch /tmp/stop; wait; cat /tmp/log source; echo made >made") == "old"
    world.sh("echo new >next; mv next source")
    wait_until(lambda: live.run("cat source") == "new\n")
    assert (world.project / "made").read_text() == "made\n"
    assert "replaced from outside" not in live.end()


def masked_soon(live, name):
    wait_until(lambda: "Masked by devbox" in live.run(f"cat {name}"), name)


@pytest.mark.parametrize("race_free", [False, True])
def test_a_secret_that_the_user_makes_during_a_run_is_masked(world, race_free):
    world.policy({"fs": {"hide": ["config/prod.*"], "race_free": race_free}})
    live = Live(world)
    live.run("(while [ ! -e /tmp/stop ]; do echo x >busy; mv busy busy.key; sleep .01; done) &")
    world.sh(f"""echo KEY={SECRET} >.env; mkdir -p a/b config; echo {SECRET} >config/prod.json
                 echo {SECRET} >../draft; mv ../draft a/b/tls.key""")
    world.write("ca.pem", world.authority.certificate)
    for name in ".env", "a/b/tls.key", "config/prod.json":
        masked_soon(live, name)
    assert live.run("touch /tmp/stop; wait; cat busy.key ca.pem") == (
        "x\n" + world.authority.certificate)
    assert "tls.key was written outside" in live.end()


def test_an_empty_dotenv_is_masked_before_the_user_fills_it(world):
    live = Live(world)
    world.write(".env", "")
    masked_soon(live, ".env")
    live.settle()
    world.sh(f"echo KEY={SECRET} >>.env")
    wait_until(lambda: "KEY=masked-by-devbox" in live.run("cat .env"))
    assert live.end() == ""


def test_the_sandboxes_file_is_masked_once_the_user_fills_it_in(world):
    inside(world, "echo KEY= >.env; echo KEY= >.env.local")
    world.sh(f"echo KEY={SECRET} >.env.local")
    live = Live(world)
    assert live.run(f"{SEARCH}; cat .env") == "KEY=\n"
    world.sh(f"echo KEY={SECRET} >.env")
    masked_soon(live, ".env")


def test_what_a_run_made_stays_its_own_in_the_next(world):
    first = inside(world, """
        mkdir out; cd out; echo 1 >plain.key; echo 2 >t; mv t moved.key; echo 3 >t; ln t linked.key
        touch empty.key; cp -p plain.key copied.pem; ssh-keygen -qN '' -t ed25519 -f id_ed25519
        cd ..; mv out build; (sleep 2.5; echo 4; echo 5 >&5) >build/slow.key 5>>build/plain.key
        sleep .2; ! grep -r Masked build""")
    assert "made inside" in first.stderr and "outside" not in first.stderr
    inside(world, "mv build dist")
    second = inside(world, "sleep .2; cat dist/{plain,moved,linked,slow}.key; rm -r dist")
    assert (second.stdout, second.stderr) == ("1\n5\n2\n3\n4\n", "")


def test_a_new_name_does_not_make_a_secret_the_sandboxes_own(world):
    world.write("top.key", SECRET)
    inside(world, unmounted("os.rename('top.key', 'mine.key', **project)") + "; sleep .2")
    assert (world.project / "mine.key").read_text() == SECRET
    inside(world, SEARCH)


def test_a_renamed_secret_stays_masked_when_another_file_takes_its_name(world):
    world.write("top.key", SECRET)
    inside(world, unmounted("os.rename('top.key', 'plain', **project)")
           + "; touch top.key; sleep .2")
    assert (world.project / "plain").read_text() == SECRET
    inside(world, SEARCH)


def test_the_name_of_a_secret_that_the_user_removes_is_free_again(world):
    world.write("build/test.key", SECRET)
    live = Live(world)
    live.settle()
    world.sh("rm -r build")
    live.settle()
    assert live.run("mkdir build; echo own >build/test.key") == ""
    live.settle()
    assert live.run("cat build/*") == "own\n"
    assert "outside" not in live.end()


# Runs its arguments under a seccomp filter that allows all, and takes the only listener.
SUPERVISED = """
import ctypes, struct, subprocess, sys
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
libc, seccomp = ctypes.CDLL(None), ctypes.CDLL("libseccomp.so.2")
libc.prctl(38, 1, 0, 0, 0)
assert libc.syscall(seccomp.seccomp_syscall_resolve_name(b"seccomp"), 1, 8,
                    struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


def test_without_the_tripwire_a_new_secret_is_masked_from_the_next_run(world):
    first = world.run("python3", "-c", SUPERVISED, "devbox", "run", "bash", "-ec",
                      f"echo {SECRET} >x.key; sleep .2; grep -q {SECRET} x.key", check=True)
    assert "masked from the next: x.key" in first.stderr
    inside(world, SEARCH)


def test_hidden_files_are_masked_in_the_next_run_whoever_made_them(world):
    world.policy({"fs": {"hide": ["*.sql"]}})
    first = inside(world, f"echo {SECRET} >dump.sql; sleep .2; grep -q {SECRET} dump.sql")
    assert "masked from the next: dump.sql" in first.stderr
    inside(world, SEARCH)
