"""From what the launcher found to a call."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Sequence
from cushim.call.call import Call
from cushim.rules import registry
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import in_build_environment
from cushim.toolkit.rank import general_toolkit


def resolve(ctx: Context, name: str, real: str, how: str, argv: Sequence[str]) -> Call:
    """Where the launcher found no real tool, the config or a toolkit may have one."""
    if name == "nvcc" and how != "path" and (own := in_build_environment(ctx)):
        real, how = own.tool("nvcc"), "offered"  # The project asked for this very one.
    call = Call(ctx, name, real, argv, lambda: registry.settings(ctx), offered=how == "offered")
    if real:
        return call
    try:
        settings = call.settings
    except InvalidSetting:
        return call
    tool = settings.tools.get(name, "")
    if not tool and name == "nvcc" and settings.offers_nvcc:
        toolkit = general_toolkit(ctx, settings)
        tool = toolkit.tool("nvcc") if toolkit else ""
    if not os.access(tool, os.X_OK):
        return call
    return Call(ctx, name, tool, argv, lambda: settings, offered=name not in settings.tools)
