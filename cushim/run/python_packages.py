"""What pip or uv has installed from source, whether it was built now or came from their cache."""

from __future__ import annotations

import contextlib
import csv
import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence

from cushim.base.files import listing, read_start
from cushim.machine.python import site_folders
from cushim.run.attempt import Outcome

SUFFIX = ".dist-info"
_ASIDE = ".cushim-aside"
_INSTALLS = r"\b(pip[\d.]*|uv)\b.* (install|sync|add)\b"
_TARGET = r"(?:--target[= ]| -t )\s*([^\s;&|'\"]+)"
_SATISFIED = r"(?m)^Requirement already satisfied: ([\w.-]+)\S* in (.+?) \(\d[^()]*\)$"
_BUILT_HERE = r"(?m)^Tag: .*-linux_"  # An index takes only manylinux wheels.


def installed_by(outcome: Outcome) -> list[str]:
    """Their dist-info folders. One that the command named and found in place counts too."""
    command = " ".join(outcome.plan.command)
    if not re.search(_INSTALLS, command):
        return []
    found = [
        f"{site}/{name}"
        for site in _sites(outcome, command)
        for name in listing(site)
        if name.endswith(SUFFIX) and outcome.has_written(f"{site}/{name}/RECORD")
    ]
    for name, site in re.findall(_SATISFIED, outcome.transcript.text()):
        start = re.sub(r"[-.]", "_", name).lower() + "-"
        kept = (entry for entry in listing(site) if entry.lower().startswith(start))
        found += [os.path.abspath(f"{site}/{entry}") for entry in kept if entry.endswith(SUFFIX)]
    return [path for path in found if re.search(_BUILT_HERE, read_start(f"{path}/WHEEL", 4096))]


def libraries_of(package: str) -> list[str]:
    rows = csv.reader(read_start(f"{package}/RECORD", 1 << 24).splitlines())
    names = (row[0] for row in rows if row and re.search(r"\.so(\.\d+)*$", row[0]))
    return [os.path.normpath(f"{package}/../{name}") for name in names]


def _sites(outcome: Outcome, command: str) -> list[str]:
    ctx = outcome.ctx
    prefixes = [*re.findall(r"([^\s;&|'\"=]+)/bin/(?:python|pip)", command), ".venv"]
    patterns = (f"{glob.escape(prefix)}/lib/python*/site-packages" for prefix in prefixes)
    named = [
        *re.findall(_TARGET, command),
        *(path for text in patterns for path in glob.glob(text)),
    ]
    return list(dict.fromkeys(map(os.path.realpath, [*named, *site_folders(ctx.afresh())])))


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
            if os.path.isdir(package):
                shutil.rmtree(package + _ASIDE)
            else:
                os.rename(package + _ASIDE, package)
