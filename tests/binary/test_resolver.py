"""Which archive members load, with GNU ld itself as the oracle."""

import random
import re
import subprocess

import pytest

from cushim.binary.objects import kind_of
from cushim.binary.resolver import Input, Resolver
from support import toolchains


@pytest.mark.parametrize("seed", range(25))
def test_random_links_leave_undefined_what_ld_does(tmp_path, seed):
    toolchains.require("gcc")
    chance = random.Random(seed)
    for number in range(9):
        wanted = "".join(f".quad s{other}\n" for other in chance.sample(range(11), 2))
        source = f".data\n.globl s{number}\ns{number}:\n{wanted}"
        subprocess.run(["as", "-o", f"{number}.o"], input=source.encode(), check=True)
    members = [f"{number}.o" for number in chance.sample(range(1, 9), 8)]
    inputs = [Input("object", "0.o")]
    for number, part in enumerate((members[:3], members[3:6], members[6:])):
        subprocess.run(["ar", chance.choice(["rcs", "rcsT"]), f"{number}.a", *part], check=True)
        inputs.append(Input(kind_of(f"{number}.a"), f"{number}.a", whole=chance.random() < 0.15))
    chance.shuffle(inputs)
    words = [f"--{'' if one.whole else 'no-'}whole-archive {one.path}" for one in inputs]
    if chance.random() < 0.4:
        inputs[1:] = [one._replace(group=1) for one in inputs[1:]]
        words = [words[0], "--start-group", *words[1:], "--end-group"]
    ld = subprocess.run(["ld", "-e0", *" ".join(words).split()], capture_output=True, text=True)
    expected = set(re.findall(r"undefined reference to .(s\d+)", ld.stderr))
    assert bool(ld.returncode) == bool(expected)
    assert Resolver(inputs, ()).required == expected
