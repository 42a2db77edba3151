"""The host compiler that nvcc will run, and others that its toolkit accepts."""

from __future__ import annotations

import os

from cushim.base.answers import query_tool
from cushim.base.context import Context
from cushim.base.fast_stdlib import Iterator, Mapping, NamedTuple, re
from cushim.call.call import Call
from cushim.call.nvcc.nvcc_selftest import HOST_FAULTS, MPI_VARIABLES, selftest
from cushim.cuda.markers import MACHINE
from cushim.machine import installed
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit

_OLDEST_WORTH_TRYING = 5


class Host(NamedTuple):
    path: str
    kind: str  # "gcc" or "clang". Empty for any other, and for one that does not answer.
    major: int
    chosen_by: str = ""

    def too_new_for(self, limits: Mapping[str, int]) -> bool:
        return self.major > limits.get(self.kind, self.major)


def host_of(call: Call, toolkit: Toolkit) -> Host:
    reads_variable = abilities.version(toolkit) > (12, 4)
    named, chosen_by = call.command.value("-ccbin"), "-ccbin"
    if not named and reads_variable:
        named, chosen_by = call.ctx.get("NVCC_CCBIN"), "NVCC_CCBIN"
    path = f"{named}/gcc" if os.path.isdir(named) else named or "gcc"
    return identify(call.ctx, path)._replace(chosen_by=chosen_by if named else "")


def supported_host(call: Call, toolkit: Toolkit) -> str:
    """An installed compiler with which this nvcc gets past every fault of its host compiler."""
    likely = (host.path for host in installed_hosts(call.ctx, toolkit))
    fit = (path for path in likely if selftest(call, toolkit, path).fault not in HOST_FAULTS)
    return next(fit, "")


def installed_hosts(ctx: Context, toolkit: Toolkit) -> list[Host]:
    """Each that the toolkit accepts, once, the usual one first."""
    limits = abilities.host_limits(toolkit)
    hosts = (identify(ctx, name) for name in _candidates(ctx, limits))
    accepted = (host for host in hosts if host.kind and not host.too_new_for(limits))
    by_file: dict[str, Host] = {}
    for host in accepted:
        by_file.setdefault(os.path.realpath(host.path), host)
    return list(by_file.values())


def in_place_of_host(call: Call, other: str) -> dict[str, str]:
    """For an MPI wrapper, which must stay: the variables that put `other` behind it."""
    named = os.path.basename(call.command.value("-ccbin") or call.ctx.get("NVCC_CCBIN"))
    kind = "CC" if named.startswith("mpicc") else "CXX"
    variables = (name for name in MPI_VARIABLES if name.endswith(f"_{kind}"))
    return dict.fromkeys(variables, other) if named.startswith("mpi") else {}


def links_as_c(call: Call) -> bool:
    """Does nvcc leave its link to a C driver? It turns only a plain gcc into g++."""
    named = call.command.value("-ccbin") or call.ctx.get("NVCC_CCBIN")
    if not named or "++" in os.path.basename(named):
        return False
    return call.query_tool(["-ccbin", named, "-dryrun", "-nodlink", "x.o"], _last_step_is_c)


def _last_step_is_c(output: str) -> bool:
    driver = re.findall(r"^#\$ (.*?) -.*--start-group", output, re.MULTILINE)
    return bool(driver) and "++" not in os.path.basename(driver[-1])


def _candidates(ctx: Context, limits: Mapping[str, int]) -> Iterator[str]:
    yield from filter(None, map(ctx.get, ("NVCC_CCBIN", "CUDAHOSTCXX", "CXX")))
    for kind, name in (("gcc", "g++"), ("clang", "clang++")):
        yield from ctx.on_path(name)
        for major in range(limits.get(kind, 0), _OLDEST_WORTH_TRYING - 1, -1):
            yield from (f"{name}-{major}", f"/opt/rh/{kind}-toolset-{major}/root/usr/bin/{name}")
        yield from (f"cuda-{name}", f"{MACHINE}-conda-linux-gnu-{name}")
    yield from (f"{folder}/g++" for folder in installed.host_compilers(ctx))


def identify(ctx: Context, name: str) -> Host:
    path = name if "/" in name else ctx.which(name)
    if not os.path.isfile(path):
        return Host(name, "", 0)
    argv = [path, "-x", "c++", "-E", "-dM", os.devnull]
    return Host(path, *query_tool(ctx, argv, _kind_with_major, list(map(ctx.get, MPI_VARIABLES))))


def _kind_with_major(macros: str) -> tuple[str, int]:
    is_other = "__INTEL_" in macros or "__NVCOMPILER" in macros
    for kind, macro in (("clang", "__clang_major__"), ("gcc", "__GNUC__")):
        if not is_other and (match := re.search(rf"#define {macro} (\d+)", macros)):
            return kind, int(match[1])
    return "", 0
