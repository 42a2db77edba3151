"""What pip or uv has installed from source, whether it was built now or came from their cache."""

from __future__ import annotations

import contextlib
import csv
import glob
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cushim.base.files import listing, read_start
from cushim.environment.torch import is_for_uv
from cushim.machine.python import site_folders
from cushim.run.attempt import Outcome

SUFFIX = ".dist-info"
_ASIDE = ".cushim-aside"
_INSTALLS = r"\b(pip[\d.]*|uv)\b.* (install|sync|add)\b"
_SYNCS = r"\buv (sync|add)\b"
_TARGET = r"(?:--target[= ]| -t )\s*([^\s;&|'\"]+)"
_SATISFIED = r"(?m)^Requirement already satisfied: ([\w.-]+)\S* in (.+?) \(\d[^()]*\)$"
_BUILT_HERE = r"(?m)^Tag: .*-linux_"  # An index takes only manylinux wheels.


def installed_by(outcome: Outcome) -> list[str]:
    """Their dist-info folders. One that the command named and found in place counts too."""
    command = " ".join(outcome.plan.command)
    if not re.search(_INSTALLS, command):
        return []
    sites = _sites(outcome, command)
    found = [
        f"{site}/{name}"
        for site in sites
        for name in listing(site)
        if name.endswith(SUFFIX) and outcome.has_written(f"{site}/{name}/RECORD")
    ]
    for name, site in re.findall(_SATISFIED, outcome.transcript.text()):
        found += _packages_in(os.path.abspath(site), [name])
    if is_for_uv(outcome.plan.command) and sites:  # It does not name what it finds in place.
        found += _packages_in(sites[0], re.findall(r"[\w.-]+", command))
        found += _of_the_project(sites[0], outcome.plan.project, command)
    return [
        path
        for path in dict.fromkeys(found)
        if re.search(_BUILT_HERE, read_start(f"{path}/WHEEL", 4096))
    ]


def _of_the_project(site: str, project: str, command: str) -> list[str]:
    """The project's own package, if the command asks uv for it."""
    operands = re.findall(r"[^\s\[\]'\"]+", re.split("[;&|]", command.partition(" install ")[2])[0])
    if not re.search(_SYNCS, command) and project not in map(os.path.realpath, operands):
        return []
    url = json.dumps(Path(project).as_uri())
    origins = glob.glob(f"{glob.escape(site)}/*{SUFFIX}/direct_url.json")
    return [os.path.dirname(path) for path in origins if url in read_start(path, 1 << 16)]


def _packages_in(site: str, names: Sequence[str]) -> list[str]:
    starts = tuple(re.sub(r"[-.]", "_", name).lower() + "-" for name in names)
    entries = (entry for entry in listing(site) if entry.lower().startswith(starts))
    return [f"{site}/{entry}" for entry in entries if entry.endswith(SUFFIX)]


def libraries_of(package: str) -> list[str]:
    rows = csv.reader(read_start(f"{package}/RECORD", 1 << 24).splitlines())
    names = (row[0] for row in rows if row and re.search(r"\.so(\.\d+)*$", row[0]))
    return [os.path.normpath(f"{package}/../{name}") for name in names]


def _sites(outcome: Outcome, command: str) -> list[str]:
    ctx = outcome.ctx
    prefixes = [*re.findall(r"([^\s;&|'\"=]+)/bin/(?:python|pip)", command)]
    prefixes += [".venv"] * bool(re.search(_SYNCS, command))
    patterns = (f"{glob.escape(prefix)}/lib/python*/site-packages" for prefix in prefixes)
    named = [
        *re.findall(_TARGET, command),
        *(path for text in patterns for path in glob.glob(text)),
    ]
    later = glob.glob(".venv/lib/python*/site-packages")  # The command itself may have made it.
    sites = [*named, *site_folders(ctx.afresh()), *later]
    return list(dict.fromkeys(map(os.path.realpath, sites)))


def variables_to_build_again(command: Sequence[str]) -> dict[str, str]:
    """The installers' caches are neither read nor changed."""
    variables = {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1"}
    if re.search(_TARGET, " ".join(command)):  # Else pip leaves what is in that folder.
        variables["PIP_UPGRADE"] = "1"
    return variables


@contextlib.contextmanager
def set_aside(packages: Sequence[str]) -> Iterator[None]:
    """An installer does not see these within the `with`. One that is not replaced comes back."""
    try:
        for package in packages:
            with contextlib.suppress(OSError):
                os.rename(package, package + _ASIDE)
        yield
    finally:
        for package in filter(lambda package: os.path.isdir(package + _ASIDE), packages):
            site, name = os.path.split(package)
            if _packages_in(site, [name.partition("-")[0]]):  # It may be of another version.
                shutil.rmtree(package + _ASIDE)
            else:
                os.rename(package + _ASIDE, package)
