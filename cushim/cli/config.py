"""`cushim config`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator

from cushim.base.context import Context
from cushim.base.files import save
from cushim.base.text import dotted
from cushim.cli.command import (
    JSON,
    TOOLKIT_KEYS,
    Given,
    Misuse,
    Subcommand,
    flags_of,
    options_of_run,
)
from cushim.cli.output import Failure, heading, say, say_json, table
from cushim.cuda.releases import driver_for
from cushim.environment.plan import BuildPlan
from cushim.settings import files, project_state
from cushim.settings.flags import Option, as_text
from cushim.settings.load import VARIABLES, Settings
from cushim.settings.rewrite import with_lines
from cushim.settings.values import SITE_KEYS

_HELP = """
Show each setting for this folder, and the variable or file that it came from.

Examples:
    cushim config
    cushim config --save
    cushim config --forget
"""
_OPTIONS = {
    "save": Option("", "Write this project's exact CUDA and components to cushim.toml"),
    "forget": Option("", "Forget what `cushim run --fix` chose for this project"),
    "trust": Option("", "Let this cushim.toml, as it is now, name programs and set variables"),
    **options_of_run(*TOOLKIT_KEYS),
    **JSON,
}
_TABLES = ("tools", "rules", "env")


def main(ctx: Context, given: Given) -> int:
    if sum([given.save, given.forget, given.trust]) > 1:
        raise Misuse("give only one of --save, --forget and --trust")
    if given.forget:
        owner = project_state.owner_of(ctx, ctx.cwd)
        had = any(project_state.choices(ctx, owner))
        project_state.forget(ctx, owner, project_state.CHOSEN)
        said = "What --fix chose here is forgotten." if had else "--fix chose nothing here."
        return _answer(given, {"forgotten": had}, said)
    plan = BuildPlan(ctx, flags_of(given))
    if given.save:
        return _save(plan, given)
    if given.trust:
        if not (path := plan.settings.project_file):
            raise Failure("there is no cushim.toml here to trust")
        files.trust(ctx, path)
        return _answer(given, {"trusted": path}, f"{path} is trusted until it changes.")
    _show(plan.settings, given)
    return 0


def _answer(given: Given, data: object, *lines: str) -> int:
    if given.json:
        say_json(data)
    else:
        say(*lines)
    return 0


def _save(plan: BuildPlan, given: Given) -> int:
    from cushim.install.stated import as_lines, stated

    if not (values := stated(plan, is_exact=True)):
        raise Failure("there is no toolkit to save: build with `cushim run --fix` first")
    owner = project_state.owner_of(plan.ctx, plan.project)
    path = plan.settings.project_file or f"{owner}/{files.PROJECT_FILE}"
    text, mark = "", b""
    if os.path.exists(path):
        text = files.read_config(path)
        with open(path, "rb") as file:
            mark = codecs.BOM_UTF8 if file.read(3) == codecs.BOM_UTF8 else b""
    lines = as_lines(values)
    save(path, mark + with_lines(path, text, lines).encode())
    said = [f"{path} now has:", *(f"  {line}" for line in lines)]
    if str(values.get("cuda", "")).count(".") == 1:
        said.append("This toolkit does not say which update it is, so any of its release will do.")
    return _answer(given, {"file": path, "settings": values}, *said)


def _show(settings: Settings, given: Given) -> None:
    rows = list(_rows(settings))
    if given.json:
        listed = {key: {"value": value, "origin": origin} for key, value, origin in rows}
        say_json({"settings": listed, "files": settings.files})
        return
    shown = [(key, _shown(settings, key, value), origin) for key, value, origin in rows]
    heading(*table([("setting", "value", "from"), *shown]), "")
    say(f"Files read, weakest first: {', '.join(settings.files) or 'none'}.")
    say(*(f"{sentence}." for sentence in settings.ignored))


def _rows(settings: Settings) -> Iterator[tuple[str, object, str]]:
    for key in (*VARIABLES, *SITE_KEYS):
        value = getattr(settings, key)
        origin = str(settings.origins.get(key, "default"))
        yield key, dotted(value) if key in ("driver", "cuda") else value, origin
    for key in _TABLES:
        for name, value in getattr(settings, key).items():
            yield f"{key}.{name}", value, str(settings.origins[f"{key}.{name}"])


def _shown(settings: Settings, key: str, value: object) -> str:
    if key == "driver" and settings.driver:
        return driver_for(settings.driver).removeprefix("driver ")
    return str(value).lower() if isinstance(value, bool) else as_text(value) or "-"


COMMAND = Subcommand(main, _HELP, _OPTIONS)
