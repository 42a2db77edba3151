"""One run of a build as records: before it starts, and when it has ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cushim.base.context import Context
from cushim.log import journal
from cushim.settings.load import Settings
from cushim.toolkit.layout import Toolkit

if TYPE_CHECKING:
    from cushim.diagnosis.fault import Diagnosis
    from cushim.run.paths.aliases import Mounts


class Prepared(NamedTuple):
    ctx: Context  # The build's.
    settings: Settings
    toolkit: Toolkit | None
    argv: Sequence[str]
    mounts: Mounts | None
    lacks_namespace: bool  # Was one wanted, and refused?


class Outcome(NamedTuple):
    prepared: Prepared
    status: int  # As `os.wait` gives it.
    was_stopped: bool
    calls: Sequence[journal.Entry]
    ends_within_a_line: bool
    causes: Sequence[Diagnosis] = ()  # Of its failure.
    warnings: Sequence[Diagnosis] = ()  # Each proves that the user's own aim is missed.
    doubts: Sequence[Diagnosis] = ()  # For the summary: it may be a cross build, or meant so.
