from __future__ import annotations

from collections.abc import Iterator

from plumbum import cli

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cli.base import Reporting
from cushim.cli.output import heading, say, say_json, table
from cushim.environment import variables as environment
from cushim.rules import registry
from cushim.settings import project_state
from cushim.settings.flags import Flags, as_text
from cushim.settings.load import BY_FIX, VARIABLES, Settings
from cushim.settings.values import SITE_KEYS

_TABLES = ("tools", "rules", "env")


class Config(Reporting):
    """Show each setting for this folder, and the variable or file that it came from.

    Examples:
        cushim config
        cushim config --forget
    """

    forgets = cli.Flag("--forget", help="Forget what `cushim run --fix` chose for this folder")

    def main(self) -> None:
        if self.forgets:
            had = any(project_state.choices(self.ctx))
            project_state.forget(self.ctx, "chosen")
            said = "What --fix chose here is forgotten." if had else "--fix chose nothing here."
            return say_json({"forgotten": had}) if self.as_json else say(said)
        settings = registry.settings(environment.with_settings(self.ctx, Flags()))
        rows = list(_rows(self.ctx, settings))
        if self.as_json:
            listed = {key: {"value": value, "origin": origin} for key, value, origin in rows}
            return say_json({"settings": listed, "files": settings.files})
        title, *lines = table(
            [("setting", "value", "from"), *((key, _shown(value), at) for key, value, at in rows)]
        )
        heading(title, *lines, "")
        say(f"Files read, weakest first: {', '.join(settings.files) or 'none'}.")
        return say(
            *(f"{path} is ignored: a stranger may write to it." for path in settings.distrusted)
        )


def _rows(ctx: Context, settings: Settings) -> Iterator[tuple[str, object, str]]:
    for key in (*VARIABLES, *SITE_KEYS):
        value = dotted(settings.driver) if key == "driver" else getattr(settings, key)
        yield key, value, settings.origins.get(key, "default")
    for key in _TABLES:
        for name, value in getattr(settings, key).items():
            yield f"{key}.{name}", value, settings.origins[f"{key}.{name}"]
    for name, value in project_state.choices(ctx).env.items():
        if name not in settings.env:
            yield f"env.{name}", value, BY_FIX


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else as_text(value) or "-"
