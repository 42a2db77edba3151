"""The checkout's real launcher, in front of stand-in compilers that record what they are given."""

import json
import os
import shutil
import subprocess
from collections import defaultdict

from support.sandbox import PROJECT, PYTHON

# One call for each way through the launcher. The last needs no toolkit: by its folder the
# stand-in is an HPC SDK that wants -cuda for -Mcuda.
FAST = ["g++", "-c", "a.cpp"]
LINK = ["g++", "a.o", "-lm", "-o", "app"]
REPAIRED = ["nvc++", "-Mcuda", "-c", "a.cpp"]
WAYS = {"fast": FAST, "link": LINK, "repaired": REPAIRED}


class Rig:
    def __init__(self, base, recorder, shell="/bin/sh"):
        self.base, self.log = base, base / "log.jsonl"
        self.tools = base / "Linux_x86_64/25.1/compilers/bin"
        self.work, self.home, self.python = base / "work", base / "home", base / "python"
        for folder in (self.tools, self.work, self.home, self.python):
            folder.mkdir(parents=True)
        for name in ("g++", "gcc", "clang++", "nvc++"):
            shutil.copy(recorder, self.tools / name)
        (self.python / "python3").symlink_to(PYTHON)
        (base / "sh").symlink_to(shell)
        self.shims = self.checkout("checkout")
        self.env = {
            "PATH": f"{self.tools}:{self.python}",
            "HOME": str(self.home),
            "RECORD": str(base / "record"),
            "CUSHIM_LOG": str(self.log),
        }

    def checkout(self, name):
        """A copy of shims/ that runs under this rig's shell."""
        shims = self.base / name / "shims"
        shutil.copytree(PROJECT / "shims", shims)
        (shims.parent / "cushim").symlink_to(PROJECT / "cushim")
        for shim in shims.iterdir():
            shim.write_text(shim.read_text().replace("#!/bin/sh", f"#!{self.base}/sh", 1))
        return shims

    def start(self, argv, shimmed=True, env=(), **options):
        env = {**self.env, **dict(env)}
        if shimmed:
            env["PATH"] = f"{self.shims}:{env['PATH']}"
        program = os.path.join(self.shims if shimmed else self.tools, argv[0])
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {name: value for name, value in env.items() if value is not None}
        return subprocess.Popen([program, *argv[1:]], env=env, cwd=self.work, **pipes, **options)

    def call(self, argv, stdin=b"", **options):
        """The status, the output, and under their own keys what the recorder saw."""
        record = self.base / "record"
        record.unlink(missing_ok=True)
        with self.start(argv, **options) as process:
            out, err = process.communicate(stdin, timeout=60)
        seen = defaultdict(list, status=process.returncode, out=out, err=os.fsdecode(err))
        for entry in record.read_bytes().split(b"\0")[:-1] if record.exists() else ():
            key, _, value = os.fsdecode(entry).partition("=")
            seen[key].append(value)
        seen["env"] = dict(entry.partition("=")[::2] for entry in seen["env"])
        return seen

    def records(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [json.loads(line) for line in lines]
