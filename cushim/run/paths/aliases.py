"""Which absent paths lead to the toolkit, for one build."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from cushim.base.files import find_in, listing
from cushim.cuda.releases import RELEASES
from cushim.environment.plan import BuildPlan
from cushim.environment.shim_folder import ALIAS
from cushim.project import build_files
from cushim.rules.path_aliases import is_lendable
from cushim.toolkit import abilities
from cushim.toolkit.layout import toolkit_at

_LOCAL = "/usr/local"
_USUAL = f"{_LOCAL}/cuda"
_LAST_MINOR = {4: 2, 5: 5, 6: 5, 7: 5, 8: 0, 9: 2, 10: 2}
_LAST_MINOR |= {release.version[0]: release.version[1] for release in RELEASES}


def aliases_for(plan: BuildPlan) -> dict[str, str]:
    """Each path, and what it is to lead to. One that the build never asks for has no effect."""
    if not plan.toolkit:
        return {}
    wanted = [*_toolkit_paths(plan), *plan.settings.lend]
    absent = (path for path in wanted if is_lendable(path) and not os.path.lexists(path))
    aliases = dict.fromkeys(absent, f"{plan.shims.root}/{ALIAS}")
    # SCons gives its commands a PATH of its own, which starts with /usr/local/bin.
    is_scons = find_in([plan.project], "SConstruct") or re.search(
        r"\bscons\b", " ".join(plan.command)
    )
    if is_scons and "nvcc" in plan.shims.tools:
        aliases[f"{_LOCAL}/bin/nvcc"] = f"{plan.shims.bin}/nvcc"
    return aliases


def _toolkit_paths(plan: BuildPlan) -> Iterator[str]:
    """None may hide a real toolkit, or outrank it in a search for the newest."""
    ctx = plan.ctx
    named = build_files.named_roots(build_files.text_of(ctx, plan.command))
    local = [f"{_LOCAL}/{name}" for name in listing(_LOCAL) if name.startswith("cuda")]
    found = {path: toolkit_at(ctx, path) for path in (*local, *named) if os.path.exists(path)}
    real = {path: toolkit for path, toolkit in found.items() if toolkit}
    others = {path for path, toolkit in real.items() if not toolkit.is_same(plan.toolkit)}
    if others & {*named}:
        return  # A build that names one of these beside an absent one is choosing among them.
    yield from (_USUAL, *named)
    if others:
        return
    # A build may put such a name together where we cannot see it.
    majors = (abilities.version(real[path])[:1] for path in local if path in real)
    oldest = min(majors, default=(99,))
    for major, last_minor in _LAST_MINOR.items():
        if (major,) < oldest:
            yield f"{_USUAL}-{major}"
            yield from (f"{_USUAL}-{major}.{minor}" for minor in range(last_minor + 1))
