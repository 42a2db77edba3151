from __future__ import annotations

from collections.abc import Iterator, Sequence

from plumbum import cli

from cushim.cli.base import Reporting
from cushim.cli.output import heading, say, say_json, table
from cushim.diagnosis import catalogue
from cushim.diagnosis.fault import Fault
from cushim.rules import registry
from cushim.rules.rule import Rule
from cushim.settings.values import known

_PREFACE = """\
# Rules

A rule is one fault and its repair. The log, the config and `cushim report` know it by its name.
`--disable RULE` or [the config](config.md) turns it off, and `--enable RULE` turns on one that
otherwise waits for a flag. A rule with no repair prints one `cushim: ` line when the command is
sure to fail, and otherwise leaves a note in the log.

ROOT is a toolkit's folder. A *view* is [a folder of symlinks](toolkits.md#layouts) that gives a
toolkit the layout of NVIDIA's installer. This page is the output of `cushim rules --markdown`."""


class Rules(Reporting):
    """List the rules, or describe the named ones.

    Examples:
        cushim rules
        cushim rules device-link
    """

    ARGUMENTS = "[RULE...]"
    markdown = cli.Flag("--markdown", help="Print the reference page")

    def words(self) -> list[str]:
        return registry.names()

    def main(self, *names: str) -> None:
        wanted = [known(name, registry.names(), "unknown rule") for name in names]
        rules = [rule for rule in registry.every_rule() if rule.name in wanted or not wanted]
        settings = self.settings
        on = {rule.name: rule.is_on(settings) for rule in rules}
        if self.markdown:
            print("\n".join(reference()))
        elif self.as_json:
            faults = catalogue.faults_in(catalogue.own_files())
            say_json([_as_data(one, on[one.name], faults) for one in rules])
        elif not wanted:
            say(*table([(one.name, "on" if on[one.name] else "off", one.cause) for one in rules]))
        else:
            for rule in rules:
                heading(f"{rule.name} ({'on' if on[rule.name] else 'off'})")
                say(f"  fault        {rule.cause}", f"  repair       {rule.repair or 'none'}")
                say(f"  lasting fix  {rule.lasting_fix}")


def _as_data(rule: Rule, is_on: bool, faults: Sequence[Fault]) -> dict[str, object]:
    """These keys are released."""
    symptoms = (fault.symptom for fault in faults if rule.name in fault.rules)
    words = {"name": rule.name, "cause": rule.cause, "repair": rule.repair, "fix": rule.lasting_fix}
    return {
        **words,
        "symptom": rule.symptom or next(symptoms, ""),
        "default": rule.default,
        "on": is_on,
    }


def reference() -> Iterator[str]:
    yield _PREFACE
    for family, title in registry.FAMILIES.items():
        yield f"\n## {title}\n\n| rule | fault | repair | lasting fix |\n| --- | --- | --- | --- |"
        for rule in registry.rules_of(family):
            name = f"`{rule.name}`" + ("" if rule.default else f" (with `--{rule.when}`)")
            yield f"| {name} | {rule.cause} | {rule.repair or 'none'} | {rule.lasting_fix} |"
