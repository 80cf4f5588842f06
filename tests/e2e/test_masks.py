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
    live.run("sleep .3")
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
