"""What a build without cushim has compiled from the project's own sources, found by its contents.

A file that came ready-made must keep its date: with an old one, a build may skip a step that reads
it, or delete it and fail to make it again.
"""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from cushim.base.files import is_elf, listing
from cushim.binary.hints import file_has_sign
from cushim.environment.plan import BuildPlan
from cushim.project.cmake_trees import trees_of
from cushim.project.folder import own_files
from cushim.run.attempt import Outcome

_MAX_FILES = 500_000
_MAX_BYTES = 256 << 20  # A larger file is a library that came with the project.
_OBJECTS = (".o", ".obj", ".cuo", ".cu_o")
_SOURCE = r"\.(?:cu|c|cc|cpp|cxx|C)"
# A symbol table names each source, and nvcc's temporary files end in that name.
_NAMED_SOURCE = (
    rf"\0(?:tmpxft_\w+-\d+_)?([^\0/]{{1,200}}?)(?:\.compute_\w+)?(?:\.cudafe1)?{_SOURCE}(?=\0)"
)


def outdated(plan: BuildPlan, before_the_move: Outcome | None) -> list[str]:
    """Those for other GPUs and, after a change of toolkit, the objects from before the first run.

    An object with no GPU code may still have the old headers' layouts in it.
    """
    if not (before_the_move or plan.target.gpus):
        return []
    files = _files(plan)
    sources = {_stem(path) for path in files if re.search(f"{_SOURCE}$", path)}
    found = []
    for path in filter(_is_compiled, files):
        if before_the_move and path.endswith(_OBJECTS) and not before_the_move.has_written(path):
            is_outdated = file_has_sign(path) or _is_made_from(path, sources)
        else:
            is_outdated = _is_for_other_gpus(plan, path) and _is_made_from(path, sources)
        found += [path] * is_outdated
    return found


def has_a_program_for_the_target(plan: BuildPlan) -> bool:
    from cushim.inspection.files import inspect

    return any(
        report.name == path
        and (report.machine_code or report.ptx)
        and not any(verdict.is_for_want_of_code for verdict in report.verdicts)
        for path in _files(plan)
        if os.access(path, os.X_OK) and _is_compiled(path)
        for report in inspect(plan.ctx, path, plan.target)
    )


def _files(plan: BuildPlan) -> list[str]:
    paths = chain.from_iterable(map(own_files, _folders(plan)))
    return list(dict.fromkeys(islice(paths, _MAX_FILES)))


def _folders(plan: BuildPlan) -> Iterator[str]:
    """The project's, and the build folders that a walk through it would not reach."""
    project, cwd = plan.project, plan.ctx.cwd
    if project in (plan.ctx.home, "/"):
        return
    yield project
    trees = map(os.path.realpath, trees_of(cwd, plan.command))
    yield from (tree for tree in trees if not f"{tree}/".startswith(f"{project}/"))
    words = re.findall(r"[\w.+-]+", " ".join(plan.command))
    for name in listing(project):
        is_link = os.path.islink(f"{project}/{name}")
        if (name in words and (is_link or name[0] == ".")) or (is_link and "build" in name):
            yield os.path.realpath(f"{project}/{name}")


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _is_compiled(path: str) -> bool:
    if not path.endswith((*_OBJECTS, ".a")):
        is_a_probe = "/CMakeFiles/" in path
        if is_a_probe or not os.access(path, os.X_OK):
            return False
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    return 0 < os.path.getsize(path) <= _MAX_BYTES and (path.endswith(".a") or is_elf(path))


def _is_for_other_gpus(plan: BuildPlan, path: str) -> bool:
    if not plan.target.gpus or (path.endswith(_OBJECTS) and not file_has_sign(path)):
        return False
    from cushim.inspection.files import inspect

    reports = (report for report in inspect(plan.ctx, path, plan.target) if report.name == path)
    return any(verdict.is_for_want_of_code for report in reports for verdict in report.verdicts)


def _is_made_from(path: str, sources: set[str]) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            ends = [found.start() for found in re.finditer(f"{_SOURCE}\0".encode(), data)]
            text = os.fsdecode(b"".join(data[max(end - 300, 0) : end + 5] for end in ends))
    except OSError:
        return False
    return not sources.isdisjoint(re.findall(_NAMED_SOURCE, text))
