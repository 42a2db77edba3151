"""A user's machine in small: an empty home, a plain PATH, and no toolkit but those a test names."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import socket
import string
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

from support import toolchains

PROJECT = Path(__file__).resolve().parents[2]
SOURCES = PROJECT / "tests/cases/sources"
CUSHIM = Path(sysconfig.get_path("scripts"), "cushim")
PYTHON = Path(sys.executable).resolve()
# The last is where the `cuda` extra puts its wheels.
_TOOLKIT_PLACES = (
    *("/usr/local", "/opt/cuda", "/opt/nvidia", "/etc/cushim"),
    f"{sysconfig.get_path('purelib')}/nvidia",
)


_STARTED = dict(os.environ)
_FOR_INDEXES = r"PIP_|UV_|SSL_CERT_|(REQUESTS|CURL)_CA_BUNDLE|(?i:(https?|no)_proxy)"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Sandbox:
    """Scripts run under `bash -e` in a copy of the cases' sources, with only `self.env` set."""

    may_download = False

    def __init__(self, base):
        self.base, self.work, self.home = base, base / "work", base / "home"
        self.log = base / "log.jsonl"
        shutil.copytree(SOURCES, self.work)
        for folder in ("bin", "home", "tmp"):
            (base / folder).mkdir()
        self.names = {name: str(path) for name, path in toolchains.PLACES.items()}
        self.names.update(WORK=str(self.work), PROJECT=str(PROJECT))
        self.env = {"HOME": str(self.home), "TMPDIR": f"{base}/tmp", "CUSHIM_LOG": str(self.log)}
        self.env["SCCACHE_SERVER_PORT"] = str(free_port())  # Never the developer's own server.
        self.path = []
        self.usr_local = {}  # The links in the private /usr/local.
        self.mounts = ""  # Commands for the private mount namespace.
        self._shims = {}
        self.set_up(tools={"cushim": str(CUSHIM), "python3": str(PYTHON)})

    def set_up(self, tools=(), path=(), env=(), files=(), setup="", **more):
        """Take the keys of a case, which tests/cases/README.md describes."""
        for name, target in dict(tools).items():
            (self.base / "bin" / name).unlink(missing_ok=True)
            (self.base / "bin" / name).symlink_to(self.expand(target))
        self.path += map(self.expand, path)
        self.env.update((name, self.expand(value)) for name, value in dict(env).items())
        links = {**more.get("usr_local", {}), "cuda": more.get("usr_local_cuda")}
        self.usr_local.update((name, self.expand(to)) for name, to in links.items() if to)
        if "glibc" in more:
            self.mounts += self.expand(f"\nmount --bind {more['glibc']}/include /usr/include")
        if more.get("downloads"):
            if not self.may_download:
                pytest.skip("it downloads: pass --downloads")
            self.env |= {name: to for name, to in _STARTED.items() if re.match(_FOR_INDEXES, name)}
            self.env["PIP_CACHE_DIR"] = str(toolchains.ROOT / "downloads")
        for name, text in dict(files).items():
            self.write(name, text)
        if setup:
            self.bare(setup)
        return self

    @contextlib.contextmanager
    def undone(self):
        """What is done inside leaves no file behind. That is quicker than a second set-up."""
        saved = self.base.with_name(f"{self.base.name}-saved")
        subprocess.run(["cp", "-a", self.base, saved], check=True)
        yield
        shutil.rmtree(self.base)
        saved.rename(self.base)

    def expand(self, text):
        toolchains.require(text)
        return string.Template(text).safe_substitute(self.names)

    def write(self, name, contents):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = contents.encode() if isinstance(contents, str) else contents
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)
        return path

    def bare(self, script, status=0, first="", stdin=b""):
        """Run a script, and expect this status. None accepts any."""
        done = subprocess.run(
            self.argv(script),
            cwd=self.work,
            env=self.environment(first),
            input=stdin,
            capture_output=True,
            timeout=900,
            check=False,
        )
        out, err = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
        shown = f"{script}\nexited {done.returncode}\n{out[-3000:]}{err[-3000:]}"
        assert status in (None, done.returncode), shown.encode(errors="replace").decode()
        return Result(done.returncode, out, err)

    def shimmed(self, script, status=0, stdin=b""):
        """The same, with the folder of `cushim shims` first on PATH."""
        return self.bare(script, status, self.shims, stdin)

    def run(self, script, status=0, flags=""):
        """The same, under `cushim run`."""
        return self.bare(f"cushim run {flags} -- bash -ec {shlex.quote(script)}", status)

    @property
    def shims(self):
        key = repr((self.environment(), self.usr_local))
        if key not in self._shims:
            self._shims[key] = self.bare("cushim shims").out.rstrip("\n")
        return self._shims[key]

    def records(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [json.loads(line) for line in lines]

    def rules(self, *kinds):
        """The rules of the logged changes, and of the notes of these kinds."""
        records = self.records()
        changes = {change["rule"] for record in records for change in record["changes"]}
        notes = (note for record in records for note in record["notes"])
        return changes | {note["rule"] for note in notes if note["kind"] in kinds}

    def explain(self, command):
        return json.loads(self.bare(f"cushim explain --json -- {command}").out)

    def environment(self, first=""):
        folders = [first, f"{self.base}/bin", *self.path, "/usr/bin", "/bin"]
        return {**self.names, "PATH": ":".join(filter(None, map(str, folders))), **self.env}

    def argv(self, script):
        toolchains.require(script)
        hidden = [place for place in _TOOLKIT_PLACES if Path(place).is_dir()]
        if not _can_isolate():
            in_sight = [*Path("/usr/local").glob("cuda*"), *hidden[1:]]
            if in_sight or self.usr_local or self.mounts:
                pytest.skip("needs a private /usr/local: `unshare -rm`, and a Python outside it")
            return ["/bin/bash", "-ec", script]
        steps = [f"mount -t tmpfs none {shlex.quote(place)}" for place in hidden]
        steps += [f"ln -s {shlex.quote(to)} /usr/local/{at}" for at, to in self.usr_local.items()]
        prepare = "\n".join([*steps, self.mounts, 'exec /bin/bash -ec "$1"'])
        return [shutil.which("unshare"), "-rm", "/bin/sh", "-ec", prepare, "-", script]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@functools.cache
def _can_isolate():
    if not shutil.which("unshare") or any(
        str(path).startswith("/usr/local/") for path in (PYTHON, CUSHIM, PROJECT)
    ):
        return False
    return subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0
