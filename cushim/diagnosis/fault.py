"""A record of the catalogue, and a diagnosis made from one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cushim.base.actions import Set
from cushim.base.cure import Cure, Problem, as_data

REPAIRED, OPT_IN, EXPLAINED, UNFORESEEN = "repaired", "opt-in", "explained", "unforeseen"
AS_RECORDED = Problem("")  # A check's answer. Its empty parts keep the record's own.


class Fault(NamedTuple):
    """docs/CONTRIBUTING.md describes the fields."""

    name: str
    symptom: str
    cause: str
    cures: Sequence[Mapping[str, Any]]
    rules: Sequence[str]
    check: str
    priority: int
    needs_gpu_context: bool
    only_if_last: bool
    warns: bool
    samples: Sequence[Mapping[str, Any]]
    file: str
    reworded: Sequence[str] = ()  # The fields that a site has changed. They win over a check.


class Diagnosis(NamedTuple):
    name: str
    cause: str
    cures: Sequence[Cure]
    line: str = ""  # The one that shows it.
    rules: Sequence[str] = ()

    @property
    def handling(self) -> str:
        actions = (cure.action for cure in self.cures)
        keys = [dict(action.settings).keys() for action in actions if isinstance(action, Set)]
        if not all(keys):
            return REPAIRED
        if any("adapt" in settings for settings in keys):
            return OPT_IN
        return EXPLAINED if self.rules or any(cure.action for cure in self.cures) else UNFORESEEN

    def as_data(self) -> dict[str, object]:
        """These keys are released."""
        return {
            "name": self.name,
            "cause": self.cause,
            "line": self.line,
            "cures": [as_data(cure) for cure in self.cures],
            "rules": list(self.rules),
        }
