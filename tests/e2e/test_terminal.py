"""On a terminal the command behaves as it would without devbox, on a pty of its own."""

import os
import re
import termios
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import process_status

PROMPT = "host> "
# Reports each line and signal. Its output never looks like an echo of what was typed.
REPORTER = """
import os, signal, sys, threading
def report(*words):
    os.write(1, f"<{' '.join(map(str, words))}>\\n".encode())
# Python would put off a handler whose signal comes just before a read.
names = {signal.SIGINT: ['interrupt'], signal.SIGCONT: ['continued'], signal.SIGWINCH: None}
signal.pthread_sigmask(signal.SIG_BLOCK, names)
def listen():
    while True:
        report(*names[signal.sigwait(names)] or os.get_terminal_size(0))
threading.Thread(target=listen, daemon=True).start()
report('ready')
for line in sys.stdin:
    report(line.strip())
report('end')
"""


@pytest.fixture
def shell(world):
    world.write("reporter.py", REPORTER)
    terminal = world.terminal("bash", "--norc", "--noediting", "-b", env={"PS1": PROMPT})
    terminal.delaybeforesend = None
    terminal.expect_exact(PROMPT)
    return terminal


def start(shell, line):
    shell.sendline(line)
    shell.expect_exact("<ready>")


def status(shell):
    shell.expect_exact(PROMPT)
    shell.sendline("echo status=$?")
    shell.expect(r"status=(\d+)\r")
    return int(shell.match[1])


def state_of(world, *command):
    pid, = (pid for pid, words in world.processes().items() if words == [*command])
    return process_status(pid)[0].decode()


@pytest.mark.parametrize("tail", ["", "| (trap '' INT; cat)"])
@pytest.mark.both_backends
def test_lines_resize_interrupt_and_end_of_file_arrive(shell, tail):
    modes = termios.tcgetattr(shell.child_fd)
    start(shell, f"devbox run python3 reporter.py {tail}")
    shell.sendline("hello")
    shell.expect_exact("<hello>")
    assert shell.before.count("hello") == 1
    shell.setwinsize(30, 100)
    shell.expect_exact("<100 30>")
    shell.sendintr()
    shell.expect_exact("<interrupt>")
    shell.sendeof()
    shell.expect_exact("<end>")
    assert status(shell) == 0
    assert termios.tcgetattr(shell.child_fd) == modes


@pytest.mark.parametrize("line", ["devbox run python3 reporter.py",
                                  "devbox run python3 reporter.py | cat",
                                  "sh -c 'devbox run python3 reporter.py; true'"])
@pytest.mark.both_backends
def test_suspension_stops_the_command_and_returns_to_the_shell(world, shell, line, backend):
    start(shell, line)
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    assert backend == "vm" or state_of(world, "python3", "reporter.py") == "T"
    assert status(shell) == 148
    shell.sendline("fg")
    shell.expect_exact("<continued>")
    shell.sendline("again")
    shell.expect_exact("<again>")


def test_a_suspended_sandbox_cannot_read_the_hosts_shell(world, shell):
    world.write("thief.py", """
import os, signal
if os.fork():
    os.wait()
os.setpgid(0, 0)
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
print('<ready>')
while open(f'/proc/{os.getppid()}/stat').read().split()[2] != 'T':
    os.sched_yield()
os.tcsetpgrp(0, os.getpid())
with open('loot', 'wb', 0) as loot:
    while data := os.read(0, 100):
        loot.write(data)""")
    start(shell, "devbox run python3 thief.py")
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    loot = world.project / "loot"
    wait_until(loot.exists)
    shell.sendline("echo $((6 * 7))")
    shell.expect_exact("42")
    assert loot.read_text() == ""


def test_a_background_run_leaves_the_terminal_alone_until_fg(shell):
    start(shell, "devbox run python3 reporter.py &")
    shell.sendline("echo $((6 * 7))")
    shell.expect_exact("42")
    shell.sendline("fg")
    shell.expect_exact("reporter.py")
    shell.sendline("mine")
    shell.expect_exact("<mine>")


def test_a_shell_inside_has_job_control(world, shell):
    shell.sendline("devbox run env PS1='in''side> ' bash --norc")
    shell.expect_exact("inside> ")
    start(shell, "python3 reporter.py")
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    shell.expect_exact("inside> ")
    # Readline would put off a signal that comes just before its wait for a key.
    wait_until(lambda: state_of(world, "bash", "--norc") == "S")
    shell.sendintr()
    shell.expect_exact("inside> ")
    shell.sendline("exit 5 || exit 5")
    assert status(shell) == 5


@pytest.mark.parametrize("wrapper", ["eval", "bash -c"])
@pytest.mark.both_backends
def test_an_interrupt_ends_a_loop_of_runs(world, shell, wrapper):
    world.write("wait.py", "import signal\nsignal.signal(2, signal.SIG_DFL)\n"
                           "print('<ready>')\nsignal.pause()")
    start(shell, f"{wrapper} 'for i in 1 2 3; do devbox run python3 wait.py; done'")
    shell.sendintr()
    assert status(shell) == 130


@pytest.mark.both_backends
def test_a_password_prompt_in_a_pipeline_is_not_echoed(world, shell):
    world.write("ask.py", "import getpass\nprint(getpass.getpass('<ready>').upper())")
    start(shell, "devbox run python3 ask.py | cat")
    shell.sendline("xyzzy")
    shell.expect_exact("XYZZY")
    assert "xyzzy" not in shell.before


def test_a_password_for_another_program_of_the_pipeline_stays_outside(world, shell):
    world.write("ask.py", "import getpass, sys\ninput()\nprint(getpass.getpass('<ready>').upper())")
    start(shell, "devbox run sh -c 'echo; head -1 /dev/tty > loot' | python3 ask.py")
    shell.sendline("xyzzy")
    shell.expect_exact("XYZZY")
    shell.sendline("public")
    shell.expect_exact(PROMPT)
    assert (world.project / "loot").read_text() == "public\n"


def test_redirected_streams_stay_apart(world, shell):
    shell.sendline("devbox run sh -c 'tty; echo err >&2; test -t 1 -a ! -t 2' 2> errors")
    shell.expect(r"/dev/pts/0\r")
    assert status(shell) == 0
    assert (world.project / "errors").read_text() == "err\n"


def test_keys_cannot_be_pushed_into_the_terminal(world):
    terminal = world.terminal("devbox", "run", "python3", "-c",
                              "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')")
    assert "PermissionError" in terminal.read()


@pytest.mark.both_backends
def test_all_output_is_shown_before_the_exit(world):
    terminal = world.terminal("devbox", "run", "seq", "100000")
    assert re.findall(r"\d+", terminal.read()) == [str(n) for n in range(1, 100001)]


def test_a_hang_up_ends_the_run(world, shell):
    start(shell, "devbox run sh -c 'echo \\<ready\\>; sleep 1000'")
    shell.ptyproc.fileobj.close()
    wait_until(lambda: not world.processes(), "every process to end")


def test_a_terminal_that_cannot_be_opened_anew_stays_blocking_and_can_hang_up(world, shell):
    start(shell, 'chmod 0 "$(tty)"; setsid --wait devbox run python3 reporter.py')
    shell.sendline("typed")
    shell.expect_exact("<typed>")
    pid, = (pid for pid, words in world.processes().items() if words[0] == "setsid")
    flags = re.search(r"flags:\s+(\d+)", Path(f"/proc/{pid}/fdinfo/0").read_text())[1]
    assert not int(flags, 8) & os.O_NONBLOCK
    shell.ptyproc.fileobj.close()
    wait_until(lambda: not world.processes(), "every process to end")


def test_the_clipboard_can_be_written_but_not_read(world):
    script = r"stty -echo; printf '\033]52;c;aGk=\a\033]52;c;?\a<ready>'; head -1 >reply"
    terminal = world.terminal("devbox", "run", "sh", "-c", script)
    terminal.expect_exact("<ready>")
    assert terminal.before == "\033]52;c;aGk=\a\033]52;c;\x18\a"
    terminal.sendline("\033]52;c;c2VjcmV0\atyped")
    assert terminal.wait() == 0
    assert (world.project / "reply").read_text() == "\033]52;\atyped\n"


def test_the_terminal_is_not_asked_about_the_host(world):
    script = r"stty -echo; printf '\033[21t\033P@kitty-cmd{}\033\134<ready>'; head -1 >reply"
    terminal = world.terminal("devbox", "run", "sh", "-c", script)
    terminal.expect_exact("<ready>")
    assert terminal.before == "\033[21\x18\033P@kitty\x18cmd{}\033\\"
    terminal.sendline("\033]lthe title\atyped")
    assert terminal.wait() == 0
    assert (world.project / "reply").read_text() == "\033]l\atyped\n"
