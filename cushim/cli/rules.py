"""`cushim rules`."""

from __future__ import annotations

from collections.abc import Iterator

from cushim.base.context import Context
from cushim.cli.command import JSON, Given, Subcommand
from cushim.cli.output import heading, say, say_json, table
from cushim.environment.plan import BuildPlan
from cushim.rules import registry
from cushim.rules.rule import Rule
from cushim.settings.flags import Flags, Option
from cushim.settings.values import known

_HELP = """
List the rules, or describe the named ones.

Examples:
    cushim rules
    cushim rules device-link
"""
_OPTIONS = {"markdown": Option("", "Print the reference page"), **JSON}
_PREFACE = """\
# Rules

A rule is one fault and its repair. The log, the config and `cushim report` know it by its name.
`--disable RULE` or [the config](config.md) turns it off, and `--enable RULE` turns on one that
otherwise waits for a flag. A rule with no repair prints one `cushim: ` line when the command is
sure to fail, and otherwise leaves a note in the log. Only `mixed-toolkits` stops a command.

ROOT is a toolkit's folder. A *view* is explained under [layouts](toolkits.md#layouts).
This page is the output of `cushim rules --markdown`."""


def main(ctx: Context, given: Given) -> int:
    wanted = [known(name, registry.names(), "unknown rule") for name in given.words]
    rules = [rule for rule in registry.every_rule() if rule.name in wanted or not wanted]
    settings = BuildPlan(ctx, Flags()).settings
    state = {rule.name: "on" if rule.is_on(settings) else "off" for rule in rules}
    if given.markdown:
        print("\n".join(reference()))
    elif given.json:
        say_json([_as_data(rule, rule.is_on(settings)) for rule in rules])
    elif not wanted:
        say(*table([(rule.name, state[rule.name], rule.cause) for rule in rules]))
    else:
        for rule in rules:
            heading(f"{rule.name} ({state[rule.name]})")
            say(f"  fault        {rule.cause}", f"  repair       {rule.repair or 'none'}")
            say(f"  lasting fix  {rule.lasting_fix}")
    return 0


def _as_data(rule: Rule, is_on: bool) -> dict[str, object]:
    """These keys are released."""
    words = {"name": rule.name, "cause": rule.cause, "repair": rule.repair, "fix": rule.lasting_fix}
    return {**words, "default": rule.default, "on": is_on}


def reference() -> Iterator[str]:
    yield _PREFACE
    for family, title in registry.FAMILIES.items():
        yield f"\n## {title}\n\n| rule | fault | repair | lasting fix |\n| --- | --- | --- | --- |"
        for rule in registry.rules_of(family):
            name = f"`{rule.name}`" + ("" if rule.default else f" (with `--{rule.when}`)")
            yield f"| {name} | {rule.cause} | {rule.repair or 'none'} | {rule.lasting_fix} |"


COMMAND = Subcommand(main, _HELP, _OPTIONS, "[RULE...]", lambda _: registry.names())
