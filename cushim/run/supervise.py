"""A build as a child that cannot tell that it is watched.

It stays in our process group and keeps stdin and the controlling terminal, so Ctrl-C, Ctrl-Z and
job control reach it by themselves. Only stdout and stderr pass through us, unless they are files,
which can be read afterwards.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import select
import signal
import stat
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from cushim.base.files import read_start
from cushim.base.text import printable
from cushim.machine.processes import descendants
from cushim.run.terminal import Terminal

Watcher = Callable[[int, bytes], None]  # Given each piece of output, with its descriptor.
_CHUNK = 1 << 16
_MAX_IN_FLIGHT = 1 << 20  # More than a pipe or a terminal holds.
_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT),
}
_STOPPERS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PR_SET_PDEATHSIG = 1
_MAX_REPLAYED = 256 << 20
_STACK = 1 << 19  # A build may ask for huge stacks, and limit its memory too.
_GLANCE_MS = 100, 15  # Between two looks at a terminal: as a rule, and while keys are wanted.


class _Channel(NamedTuple):
    source: int  # Our end.
    sink: int  # The build's end.
    targets: tuple[int, ...]  # The descriptors that it stands in for.
    terminal: Terminal | None = None


class Ended(NamedTuple):
    status: int  # As `os.wait` gives it.
    was_asked_to_stop: bool  # A build may catch Ctrl-C, and exit like any that has failed.
    lost: str  # Why some of the output could not be written. Empty if all was.
    files: Mapping[int, int]  # Each descriptor that is a file, and where the build began in it.

    def replay(self, watcher: Watcher) -> None:
        """What the build wrote to files."""
        for target, start in self.files.items():
            with contextlib.suppress(OSError), open(f"/proc/self/fd/{target}", "rb") as file:
                file.seek(max(start, os.fstat(target).st_size - _MAX_REPLAYED))
                while data := file.read(1 << 20):
                    watcher(target, data)


class _Witness:
    """An idle process of our group, which keeps each signal that the group was sent."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        source, self._sink = os.pipe()
        self._pid = 0
        actions = [
            (os.POSIX_SPAWN_DUP2, source, 0),
            *((os.POSIX_SPAWN_CLOSE, descriptor) for descriptor in (1, 2)),
        ]
        with contextlib.suppress(OSError):
            self._pid = os.posix_spawn(
                "/bin/cat", ["cat"], {}, file_actions=actions, setsigmask=_FORWARDED
            )
        os.close(source)

    def got(self, number: int) -> bool:
        time.sleep(0.02)  # The kernel signals the members one after another.
        pending = read_start(f"/proc/{self._pid}/status", 8192).partition("ShdPnd:")[2].split()
        if not pending or not int(pending[0], 16) >> (number - 1) & 1:
            return False
        self.stop()
        self._start()
        return True

    def stop(self) -> None:
        os.close(self._sink)
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


def become(argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replace this process with the build, as a shell would."""
    if "CUSHIM_WRAPPED" in env and "/" in argv[0] and not os.path.exists(argv[0]):
        argv = ["/usr/bin/env", *argv]  # The path may be an alias, which only a child can follow.
    try:
        try:
            os.execvpe(argv[0], list(argv), env)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            import shutil

            script = shutil.which(argv[0], path=env.get("PATH")) or argv[0]  # It has no #! line.
            # bash runs such a script itself, and other shells give it to sh.
            shell = env.get("SHELL", "")
            shell = shell if shell.endswith("/bash") and os.path.exists(shell) else "/bin/sh"
            os.execve(shell, [shell, script, *argv[1:]], env)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"cushim: cannot run {printable(argv[0])}: {error.strerror}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def watch(
    start: Callable[[], NoReturn], watcher: Watcher, now_and_then: Callable[[], None]
) -> Ended:
    """Run `start` in a child, and relay its output. The process is left as it was found."""
    fillers = _fill_standard_descriptors()
    groups = _groups(fillers)
    files = {
        group[0]: position for group in groups if (position := _place_in_file(group[0])) is not None
    }
    channels = [_channel(group) for group in groups if group[0] not in files]
    awaited = {*_FORWARDED, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, no status would be kept.
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGCHLD, on_child)
            _prepare_child(channels, mask)
            start()
        finally:
            os._exit(126)
    on_pipe = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    ended, announce_end = os.pipe()
    still_open: list[_Channel] = []
    lost: list[str] = []
    threads = []
    threading.stack_size(_STACK)
    for channel in channels:
        os.close(channel.sink)
        arguments = (channel, watcher, ended, still_open, lost)
        threads.append(threading.Thread(target=_relay, args=arguments, daemon=True))
        threads[-1].start()
    witness = _Witness()
    status, signalled = _wait(child, awaited, channels, witness, now_and_then)
    witness.stop()
    os.close(announce_end)
    while late := signal.sigtimedwait(awaited, 0):  # These were the build's too.
        signalled |= late.si_signo in _STOPPERS
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    for thread in threads:
        thread.join()
    for channel in still_open:
        _leave_to_a_relay(channel)
    for descriptor in (ended, *fillers, *(channel.source for channel in still_open)):
        os.close(descriptor)
    signal.signal(signal.SIGPIPE, on_pipe)
    signal.signal(signal.SIGCHLD, on_child)
    return Ended(status, signalled or was_interrupted(status), "".join(lost[:1]), files)


def was_interrupted(status: int) -> bool:
    return os.WIFSIGNALED(status) and os.WTERMSIG(status) in (*_STOPPERS, signal.SIGPIPE)


def end_like(status: int) -> NoReturn:
    """With the build's exit status, or by the signal that killed it."""
    if os.WIFSIGNALED(status):
        import resource

        number = os.WTERMSIG(status)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the build's.
        with contextlib.suppress(OSError):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
    os._exit(os.WEXITSTATUS(status))


def _fill_standard_descriptors() -> list[int]:
    """So that no channel takes the number of one that is closed. The build finds it closed."""
    fillers = []
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        fillers.append(descriptor)
    os.close(descriptor)
    return fillers


def _groups(closed: Sequence[int]) -> list[tuple[int, ...]]:
    """One channel keeps the order under `2>&1`."""
    groups: list[tuple[int, ...]] = [(target,) for target in (1, 2) if target not in closed]
    return [(1, 2)] if len(groups) == 2 and os.path.sameopenfile(1, 2) else groups


def _place_in_file(target: int) -> int | None:
    status = os.fstat(target)
    if not stat.S_ISREG(status.st_mode) or not os.access(f"/proc/self/fd/{target}", os.R_OK):
        return None
    appends = fcntl.fcntl(target, fcntl.F_GETFL) & os.O_APPEND
    return status.st_size if appends else os.lseek(target, 0, os.SEEK_CUR)


def _channel(targets: tuple[int, ...]) -> _Channel:
    if not os.isatty(targets[0]):
        return _Channel(*os.pipe(), targets)
    terminal = Terminal(targets[0])
    return _Channel(terminal.ours, terminal.theirs, targets, terminal)


def _prepare_child(channels: Sequence[_Channel], mask: set[int | signal.Signals]) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # The one that we cannot pass on.
    for channel in channels:
        for target in channel.targets:
            os.dup2(channel.sink, target)
    for number in _FORWARDED:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait(
    child: int,
    awaited: set[signal.Signals],
    channels: Sequence[_Channel],
    witness: _Witness,
    now_and_then: Callable[[], None],
) -> tuple[int, bool]:
    """The status, and whether the user asked the build to stop."""
    signalled = False
    jobs: list[int] = []
    while True:
        if (info := signal.sigtimedwait(awaited, 1)) is None:
            now_and_then()
            continue
        number = info.si_signo
        signalled |= number in _STOPPERS
        if number == signal.SIGWINCH:
            for terminal in filter(None, (channel.terminal for channel in channels)):
                terminal.copy_size()
        if number != signal.SIGCHLD:
            # What the terminal sends reaches the build too, but for a hang-up to the session's
            # leader. So does what is sent to the whole group.
            for_us_alone = number == signal.SIGHUP and os.getsid(0) == os.getpid()
            sent = not witness.got(number) and info.si_code <= 0 and info.si_pid != child
            if sent and number == signal.SIGTERM:
                jobs = descendants(child)
            if sent or (for_us_alone and info.si_code > 0) or number == signal.SIGWINCH:
                os.kill(child, number)
            continue
        pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
        if pid and not os.WIFSTOPPED(status):
            if os.WIFSIGNALED(status):
                _terminate(jobs)
            return status, signalled
        if pid and os.WSTOPSIG(status) != signal.SIGSTOP:
            _stop()


def _terminate(jobs: Sequence[int]) -> None:
    """A shell dies of SIGTERM and leaves its jobs. A program that caught it has seen to them."""
    for job in jobs:
        with contextlib.suppress(OSError):
            os.kill(job, signal.SIGTERM)


def _stop() -> None:
    """The build has stopped, so the shell must see us stop too."""
    os.kill(os.getpid(), signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])


def _relay(
    channel: _Channel, watcher: Watcher, ended: int, still_open: list[_Channel], lost: list[str]
) -> None:
    """Copy until the channel closes, or until the build has ended and all its output is out."""
    target, terminal, left = channel.targets[0], channel.terminal, _MAX_IN_FLIGHT
    poll = select.poll()
    for descriptor in (channel.source, ended):
        poll.register(descriptor, select.POLLIN)
    poll.register(target, 0)  # To learn at once that the reader has gone.
    while True:
        ready = dict(poll.poll(_GLANCE_MS[terminal.wants_keys] if terminal else None))
        if terminal:
            terminal.copy_modes()
            if not ready:
                terminal.pass_keys()
                continue
        if ended in ready:  # All that it wrote is there by now, though maybe not when we looked.
            ready = dict(poll.poll(0))
            left -= _CHUNK // 16
        if ended in ready and (channel.source not in ready or left < 0):
            still_open.append(channel)
            return
        data = b"" if target in ready else _read(channel.source)
        error = _write(target, data)
        if error and error.errno not in (errno.EPIPE, errno.EIO):
            lost[:] = [str(error.strerror)]
        elif error or not data:
            os.close(channel.source)  # The build's next write then fails, as it would bare.
            return
        watcher(target, data)


def _read(source: int) -> bytes:
    try:
        return os.read(source, _CHUNK)
    except OSError:  # A terminal's way of saying that it was closed.
        return b""


def _write(target: int, data: bytes) -> OSError | None:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError as error:
            return error
    return None


def _leave_to_a_relay(channel: _Channel) -> None:
    """A daemon still holds the channel. A process of its own serves it for as long as it lives."""
    if os.fork() == 0:
        try:
            os.setsid()
            os.chdir("/")
            os.dup2(channel.source, 0)
            os.dup2(channel.targets[0], 1)
            os.closerange(2, os.sysconf("SC_OPEN_MAX"))
            while (data := _read(0)) and not _write(1, data):
                pass
        finally:
            os._exit(0)
