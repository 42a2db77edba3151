"""Steps that make sure a view or a bridge exists."""

from __future__ import annotations

from cushim.base.context import Context
from cushim.overlay import bridges, view
from cushim.rules.finding import Step
from cushim.toolkit.layout import Toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.overlay.tree import Tree


def view_of(toolkit: Toolkit, variant: str = view.PLAIN) -> tuple[str, Step]:
    path = view.path_of(toolkit, variant)
    title = f"make the view {path} of {toolkit.root}"
    return path, Step(title, lambda: view.ensure(toolkit, variant))


def bridge_of(ctx: Context, files: Tree) -> tuple[str, Step]:
    path = bridges.path_of(ctx, files)
    title = f"make the bridge {path} ({', '.join(files)})"
    return path, Step(title, lambda: bridges.ensure(ctx, files))


def tools_of(toolkit: Toolkit) -> tuple[str, list[Step]]:
    """A folder with the toolkit's programs, and no other package's `as` or `ld` in the way."""
    if len(toolkit.bins) == 1 and not toolkit.shares_prefix:
        return toolkit.bins[0], []
    path, step = view_of(toolkit)
    return f"{path}/bin", [step]
