"""Process substitution: the pipes that the command's arguments name, and no other descriptor."""

import pytest

from projects import Live

LIST = "sh -c 'ls /proc/$$/fd; true' sh"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.both_backends
def test_process_substitution_works_both_ways(world, shell):
    result = world.run(shell, "-c", """
        devbox run diff <(echo a) <(echo b)
        devbox run dd status=none if=<(echo in) of=>(tr a-z A-Z) | cat
        devbox run sh -c 'cat ${1#@}' sh @<(echo c)""", check=True)
    assert result.stdout == "1c1\n< a\n---\n> b\nIN\nc\n"


def test_a_shim_and_exec_pass_them_too(world):
    world.devbox("setup", "--yes", check=True)
    script = "fs.readFileSync(process.argv[1]) + process.env.DEVBOX_SANDBOX"
    shimmed = world.run("bash", "-ic", f"node -p '{script}' <(echo a)", check=True)
    assert shimmed.stdout == f"a\n{world.project}\n"
    Live(world)
    assert world.sh("devbox exec cat <(echo b)").stdout == "b\n"


def test_each_pipe_keeps_its_number_whatever_the_init_has_there(world):
    numbers = range(3, 40)
    redirections = " ".join(f"{n}< <(echo {n})" for n in numbers)
    paths = " ".join(f"/proc/self/fd/{n}" for n in numbers)
    result = world.sh(f"devbox run cat {paths} {paths} {redirections}")
    assert result.stdout.split() == [str(n) for n in numbers]
    world.write("broken", "#!/missing\n", 0o755)
    failed = world.sh(f"devbox run ./broken {paths} {redirections}", check=False)
    assert failed.returncode == 127 and "cannot run" in failed.stderr


def test_nothing_but_a_pipe_that_is_named_is_inherited(world):
    every = " ".join(f"/dev/fd/{n}" for n in [*range(10, 100), 2**32 + 8, -8])
    result = world.sh(f"""
        mkfifo ~/fifo; touch ~/file; exec 3< ~ 4<> ~/fifo 5< ~/file 7< <(:) 8< <(:) 9< <(:)
        devbox run --proxy {LIST} /dev/fd/{{3,4,5,6,7}} x/dev/fd/8 /dev/fd/8x {every}""")
    assert result.stdout.split() == ["0", "1", "2", "7"]


def test_the_other_end_learns_when_the_command_closes_a_pipe(world):
    script = 'echo sent >$1; eval "exec ${1##*/}>&-"; until [ -e seen ]; do sleep .02; done'
    world.sh(f"exec devbox run --proxy bash -c '{script}' bash >(cat >got; touch seen)")
    assert (world.project / "got").read_text() == "sent\n"
