"""A machine made of small files. A stand-in plays every tool, and no process is started."""

import signal
import struct
import subprocess
import sys

import pytest

from cushim.base.context import Context
from cushim.binary.elf import MACHINES
from cushim.call.call import Call
from cushim.cuda.markers import MACHINE
from cushim.machine import gpu, python
from cushim.settings.load import VARIABLES, Level, Settings, Source
from cushim.toolkit import discover
from cushim.toolkit.layout import toolkit_at

GPUS = {"11": "35 50 52 70 80 86", "12": "50 52 70 80 86 90 90a 101", "13": "75 80 86 90 110 120"}
PARTS = """bin/nvcc bin/nvcc.profile bin/ptxas bin/fatbinary bin/nvlink include/cuda_runtime.h
    lib64/libcudart_static.a nvvm/libdevice/libdevice.10.bc"""
ORIGINS = {key: Source(Level.VARIABLE, VARIABLES[key]) for key in ("arch", "cuda", "cuda_path")}


class StandIn(Context):
    """Its `run` plays the tools from the world's table. One that is not listed says nothing."""

    def __init__(self, world, env):
        super().__init__(env, str(world.root))
        self.world = world

    def changed(self, changes):
        later = StandIn(self.world, super().changed(changes).env)
        later._known = self._known
        return later

    def afresh(self):
        return StandIn(self.world, self.env)

    def run(self, argv, env=None, timeout=None, stdin=""):
        self.world.ran.append(list(argv))
        return self.world.tools.get(argv[0], lambda _: (0, ""))(argv[1:])


class World:
    def __init__(self, root):
        self.root = root
        self.env = {"HOME": f"{root}/home", "PATH": f"{root}/bin"}
        self.tools, self.ran = {}, []
        self.usual = []  # In the place of /usr/local/cuda and its like.

    @property
    def ctx(self):
        return StandIn(self, dict(self.env))

    def write(self, name, data=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        path.chmod(0o755)
        return str(path)

    def tool(self, name, answer):
        self.tools[self.write(name)] = answer

    def toolkit(self, name, without=(), usual=True):
        """The name begins with the release: `12.4`, or `12.4-other`."""
        major, minor = name.partition("-")[0].split(".")
        for part in PARTS.split():
            if part.rpartition("/")[2] not in without:
                self.write(f"{name}/{part}")
        self.write(f"{name}/include/cuda.h", f"#define CUDA_VERSION {major}{int(minor):02}0\n")
        listed = " ".join(f"'sm_{number}'" for number in GPUS[major].split())
        self.tools[f"{self.root}/{name}/bin/ptxas"] = lambda _: (0, listed)
        self.usual += [f"{self.root}/{name}"] * usual
        return toolkit_at(self.ctx, f"{self.root}/{name}", python.Origin("the test"))

    def gpu(self, capabilities, driver="13.0"):
        self.tool(
            "bin/nvidia-smi",
            lambda words: (0, capabilities if words else f"CUDA Version: {driver}"),
        )

    def torch(self, cuda, knows="7.5 8.0 8.6 9.0 9.0a"):
        self.env["VIRTUAL_ENV"] = f"{self.root}/venv"
        folder = "venv/lib/python3.9/site-packages/torch"
        self.write(f"{folder}/version.py", f"cuda = '{cuda}'")
        self.write(f"{folder}/utils/cpp_extension.py", f"supported_arches = {knows.split()}")

    def settings(self, **values):
        return Settings(origins={key: ORIGINS[key] for key in ORIGINS if key in values}, **values)

    def call(self, line, **settings):
        """The first word is a tool in bin, or its path from the root. `~` is the root."""
        tool, *argv = line.replace("~", str(self.root)).split()
        path = self.root / (tool if "/" in tool else f"bin/{tool}")
        return Call(self.ctx, path.name, str(path), argv, lambda: self.settings(**settings))

    def elf(self, name, symbols="", shared=False):
        """`a -b` defines a and needs b. A lone `*` adds a fatbin."""
        names, table = b"\0.nv_fatbin\0", bytes(24)
        for word in symbols.replace("*", "").split():
            table += struct.pack("<IBxH16x", len(names), 0x10, word[0] != "-")
            names += word.lstrip("-").encode() + b"\0"
        sections = [(0, 0, b""), (0, 3, names), (0, 11 if shared else 2, table)]
        if "*" in symbols:
            entry = struct.pack("<H2xIQ12xI32x", 2, 64, 0, 80)
            sections.append((1, 1, struct.pack("<I2xHQ", 0xBA55ED50, 16, 64) + entry))
        else:
            sections[1] = (0, 3, names.replace(b"fatbin", b"nogpus", 1))
        body = headers = b""
        for at, kind, data in sections:
            headers += struct.pack("<II16xQQI20x", at, kind, 64 + len(body), len(data), 1)
            body += data
        head = (b"\x7fELF\2\1", 3 if shared else 1, MACHINES[MACHINE], 64 + len(body), 64)
        return self.write(
            name, struct.pack("<6s10xHH20xQ10xHHH", *head, len(sections), 1) + body + headers
        )

    def archive(self, name, members):
        """A thin one, with the symbols of each member as for `elf`."""

        def header(title, size):
            return f"{title:48}{size:<10}`\n".encode()

        index = [
            (word, number)
            for number, symbols in enumerate(members)
            for word in symbols.split()
            if word[0] not in "-*"
        ]
        names = b"".join(word.encode() + b"\0" for word, _ in index)
        names += bytes(len(names) % 2)
        size = 4 + 4 * len(index) + len(names)
        offsets = [68 + size + 60 * number for _, number in index]
        data = header("/", size) + struct.pack(f">{len(index) + 1}I", len(index), *offsets) + names
        for number, symbols in enumerate(members):
            self.elf(f"{name}{number}", symbols)
            data += header(f"{name}{number}/", 0)
        return self.write(name, b"!<thin>\n" + data)


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    """This machine's own toolkits, wheels and GPUs are out of its sight."""
    made = World(tmp_path.resolve())
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **_: pytest.fail(f"started {argv}"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # A trial's handlers would stay.
    monkeypatch.setattr(discover, "_system_places", lambda _: iter(made.usual))
    monkeypatch.setattr(sys, "executable", f"{made.root}/own/bin/python")
    monkeypatch.setattr(python, "__file__", f"{made.root}/own/cushim/machine/python.py")
    monkeypatch.setattr(gpu, "_DEVICES", ())
    monkeypatch.setattr(gpu, "_driver", lambda: None)
    return made
