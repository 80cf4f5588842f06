"""Secrets under the names, and in the places, that people and editors give them."""

import pytest

from projects import SECRET, Live, inside, make_repository

KEYGEN = "ssh-keygen -q -t ed25519 -N '' -f"
FIND_KEYS = "grep -rl 'PRIVATE KEY' . | sort"


def test_ssh_keys_are_masked_under_other_names(world):
    world.sh(f"""mkdir .ssh; for name in github ci.v2 deploy_key .ssh/work; do {KEYGEN} $name; done
                 rm deploy_key.pub .ssh/work.pub""")
    for name in "hotkey", "book", "book.pub", ".ssh/config":
        world.write(name, "plain\n")
    result = inside(world, f"{FIND_KEYS}; cat hotkey book .ssh/config; rm github.pub")
    assert result.stdout == "plain\n" * 3
    assert inside(world, FIND_KEYS).stdout == ""


def test_private_keys_are_known_by_their_content(world):
    world.sh("""openssl ecparam -genkey -name prime256v1 -out curve; mkdir -p a/b
                (echo; openssl genpkey -algorithm ed25519) >a/b/notes.txt""")
    world.write("parser.c", source := "// Finds -----BEGIN PRIVATE KEY----- in a file.\n")
    moved = "mkdir node_modules; mv a curve node_modules"
    result = inside(world, f"{FIND_KEYS}; {moved}; {FIND_KEYS}; cat parser.c")
    assert result.stdout == "./parser.c\n" * 2 + source


def test_an_ssh_key_made_during_a_run_is_masked_unless_the_sandbox_made_it(world):
    live = Live(world)
    live.settle()
    world.sh(f"{KEYGEN} hosts")
    live.run(f"{KEYGEN} own; mkdir .ssh; cp own .ssh/copy")
    live.settle()
    assert live.run(FIND_KEYS) == "./.ssh/copy\n./own\n"
    live.end()
    assert inside(world, FIND_KEYS).stdout == "./.ssh/copy\n./own\n"


def test_copies_that_lie_there_at_launch_are_masked(world):
    for name in "#.env#", "..env.un~", ".env copy", ".tls.key.swp", "tls.key.bak":
        world.write(name, f"KEY={SECRET}\n")
    world.write("ca.pem.bak", world.authority.certificate)
    result = inside(world, f"grep -rl {SECRET} . || cat ca.pem.bak")
    assert result.stdout == world.authority.certificate


def test_drafts_are_masked_and_stay_out_of_git(world):
    make_repository(world)
    world.write(".env", "KEY=old\n")
    live = Live(world)
    live.settle()
    for name in "#.env#", "..env.un~", "..env.kate-swp", ".env.save", ".env___jb_old___":
        world.write(name, f"KEY={SECRET}\n")
    live.settle()
    assert live.run(f"grep -rl {SECRET} .; git add -A; git status --short") == ""


def test_a_certificate_in_a_new_dotenv_does_not_make_it_public(world):
    live = Live(world)
    live.settle()
    draft = world.write(world.home / "draft", f'KEY={SECRET}\nCA="{world.authority.certificate}"\n')
    draft.rename(world.project / ".env")
    live.settle()
    assert "Masked by devbox" in live.run("cat .env")


@pytest.mark.parametrize("before", ["", "mkdir private; echo x >private/tracked"])
def test_a_new_file_in_a_hidden_directory_is_masked_unless_the_sandbox_made_it(world, before):
    make_repository(world, before)
    world.policy({"fs": {"hide": ["private/"]}})
    live = Live(world)
    live.settle()
    world.write("private/new", SECRET)
    world.write("private/below/new", SECRET)
    live.run("echo own >private/own")
    live.settle()
    assert live.run(f"grep -rl {SECRET} .; cat private/own") == "own\n"


@pytest.mark.parametrize("flags", [[], ["--fork-project"]])
def test_a_hard_link_to_a_secret_is_masked_in_a_tree_whose_listing_is_kept(world, flags):
    notes = world.write("docs/notes", f"KEY={SECRET}\n")
    world.sh("mkdir many; cd many; seq 2000 | xargs touch")
    inside(world, "true")
    (world.project / ".env").hardlink_to(notes)
    for _ in range(2):
        assert "Masked by devbox" in inside(world, "cat docs/notes", *flags).stdout


def test_no_number_of_public_keys_keeps_a_private_one_from_its_mask(world):
    world.sh(f"{KEYGEN} work; mkdir many; cd many; seq -f %g.pub 20000 | xargs touch")
    assert "PRIVATE KEY" not in inside(world, "cat work").stdout
