"""The settings that give another machine the same build, with no path of this one."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from cushim.base.text import dotted
from cushim.call.nvcc.host import identify
from cushim.cuda.components import BY_NAME, GCC, STATIC
from cushim.environment.plan import BuildPlan
from cushim.install.plan import needs
from cushim.machine import installed
from cushim.project.folder import own_files
from cushim.settings.load import Level
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.wheels import components_of

_PORTABLE = ("adapt", "narrow", "arch", "lend")
_MAX_BYTES = 256 << 20


def stated(plan: BuildPlan, is_exact: bool, with_toolkit: bool = True) -> dict[str, object]:
    settings, toolkit = plan.settings, plan.toolkit
    values: dict[str, object] = {}
    if toolkit and abilities.version(toolkit) and (with_toolkit or settings.names_toolkit):
        release = abilities.update(toolkit) if is_exact else abilities.version(toolkit)
        values["cuda"] = dotted(max(release, settings.cuda))
        parts = dict(part.partition("==")[::2] for part in settings.components)
        for name, version in _installed_and_used(plan, toolkit).items():
            parts[name] = version if is_exact else parts.get(name, "")
        if parts:
            values["components"] = [f"{name}=={to}" if to else name for name, to in parts.items()]
    chosen = (key for key in _PORTABLE if key in plan.choices.settings)
    return {**values, **{key: getattr(settings, key) for key in chosen}}


def not_yet_stated(plan: BuildPlan, with_toolkit: bool) -> dict[str, object]:
    """What the project's own file lacks."""
    settings = plan.settings
    return {
        key: value
        for key, value in stated(plan, False, with_toolkit).items()
        if settings.level(key) != Level.PROJECT
        or (key == "components" and value != list(settings.components))
    }


def as_lines(values: Mapping[str, object]) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]


def _installed_and_used(plan: BuildPlan, toolkit: Toolkit) -> dict[str, str]:
    """Each with its version."""
    versions = {
        name: "".join(installed.versions_of(folder, name)[:1])
        for folder in reversed(components_of(toolkit))
        for name in installed.receipts(folder)
    }
    named = {part.partition("==")[0] for part in plan.settings.components}
    used = named | (set(versions) - _never_mentioned(plan.project, set(versions)))
    used |= {need for name in used - {GCC} for need in needs(name)}
    parts = {name: versions[name] for name in sorted(used) if name in versions}
    majors = list(installed.roots(plan.ctx, "compilers"))
    if majors and not _has_suitable_gcc(plan, toolkit):
        limit = abilities.host_limits(toolkit).get("gcc", 99)
        parts[GCC] = next((major for major in reversed(majors) if int(major) <= limit), "")
    return parts


def _has_suitable_gcc(plan: BuildPlan, toolkit: Toolkit) -> bool:
    limit = abilities.host_limits(toolkit).get("gcc", 99)
    return any(identify(plan.ctx, path).major <= limit for path in plan.ctx.on_path("g++"))


def _never_mentioned(project: str, names: set[str]) -> set[str]:
    """Those that were installed for other projects. Of a project too large to read, none."""
    signs = {}
    for name in names:
        part = BY_NAME[name.removesuffix(STATIC)]
        words = [part.name, *part.libraries, part.proof or part.name]
        if name.endswith(STATIC):
            words = [f"{library}_static" for library in part.libraries]
        signs[name] = [word.lower().encode() for word in words]
    left = _MAX_BYTES
    for path in own_files(project):
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            continue
        if not signs or (left := left - os.path.getsize(path) - 4096) < 0:
            return set()
        with open(path, "rb") as file:
            data = file.read().lower()
        signs = {
            name: words for name, words in signs.items() if not any(word in data for word in words)
        }
    return set(signs)
