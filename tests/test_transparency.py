"""A direct call beside a shimmed one, as a recording stand-in compiler sees them."""

import os
import signal

import pytest

from support import toolchains
from support.rig import REPAIRED, WAYS, Rig

ODD_WORDS = ["", " ", "a\nb", "\n", "it's", '"', "\\", "*", "$HOME", "`id`", "\udcff\udcfe", "é"]
# docs/internals/design.md lists these.
MAY_DIFFER = {"CUSHIM_PARENTS", "PWD", "SHLVL", "_"}


@pytest.fixture(params=["dash", "bash"])
def rig(request, tmp_path, recorder):
    toolchains.require(request.param)
    return Rig(tmp_path, recorder, f"/bin/{request.param}")


@pytest.fixture(params=WAYS)
def both(request, rig):
    """Makes one call directly and one through the shim, by each way through the launcher."""
    argv = WAYS[request.param]

    def call(*more, **options):
        final = ["-cuda" if word == "-Mcuda" else word for word in argv]
        direct = rig.call([*final, *more], shimmed=False, **options)
        shimmed = rig.call([*argv, *more], **options)
        assert len(rig.records()) == (argv is REPAIRED)
        assert (shimmed["out"], shimmed["err"]) == (b"", "")
        return direct, shimmed

    return call


def test_arguments_keep_their_bytes(both):
    direct, shimmed = both(*ODD_WORDS, *(f"-DX={word}" for word in ODD_WORDS))
    assert shimmed["argv"] == direct["argv"]
    assert "-DX=\udcff\udcfe" in shimmed["argv"]


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"LANG": "C"},
        {"LC_CTYPE": "C"},
        {"name": "x", "tool": "y", "i": "z", "EMPTY": "", "ODD": "\udcff\n'"},
        {"PYTHONHOME": "/nowhere", "PYTHONPATH": ".", "PYTHONSTARTUP": "x", "PYTHONINSPECT": "1"},
    ],
    ids=["no-locale", "lang", "ctype", "plain-names", "python"],
)
def test_environment_is_the_same(both, env):
    direct, shimmed = (
        {name: value for name, value in seen["env"].items() if name not in MAY_DIFFER}
        for seen in both(env=env)
    )
    assert shimmed == direct
    assert env.items() <= shimmed.items()


def test_open_descriptors_are_the_same(both):
    jobserver = os.pipe()
    direct, shimmed = both(pass_fds=jobserver)
    for descriptor in jobserver:
        os.close(descriptor)
    assert shimmed["open"] == direct["open"] == list(map(str, (0, 1, 2, *jobserver)))


def test_closed_descriptors_stay_closed(both):
    direct, shimmed = both(preexec_fn=lambda: (os.close(0), os.close(2)))
    assert shimmed["open"] == direct["open"] == ["1"]


@pytest.mark.parametrize("ignored", [[], [signal.SIGHUP, signal.SIGINT, signal.SIGPIPE]])
def test_ignored_signals_and_umask_are_the_same(both, ignored):
    def prepare():
        os.umask(0o027)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    direct, shimmed = both(preexec_fn=prepare)
    assert {str(int(number)) for number in ignored} <= set(direct["ignored"])
    for key in ("ignored", "blocked", "umask"):
        assert shimmed[key] == direct[key]


def test_stdin_is_left_for_the_compiler(both):
    direct, shimmed = both("-", stdin=b"int x;", env={"READ_STDIN": "1"})
    assert shimmed["stdin"] == direct["stdin"] == ["int x;"]


def test_exit_status_is_the_compilers(both):
    direct, shimmed = both(env={"EXIT_WITH": "42"})
    assert shimmed["status"] == direct["status"] == 42


def test_death_by_signal_is_the_compilers(both):
    direct, shimmed = both(env={"DIE_BY": str(int(signal.SIGTERM))})
    assert shimmed["status"] == direct["status"] == -signal.SIGTERM
