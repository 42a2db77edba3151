"""Answering a setup.py that asks PyTorch for a GPU, on a machine that builds for another."""

from __future__ import annotations

import contextlib
import os

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.cuda.gpus import number
from cushim.environment.plan import BuildPlan
from cushim.log import journal, write
from cushim.machine.gpu import local_gpus
from cushim.machine.torch import installed_torch
from cushim.overlay import bridges

RULE = "answer-gpu"


def variables(plan: BuildPlan) -> dict[str, str]:
    ctx, settings = plan.for_build, plan.settings
    is_on = settings.rules.get(RULE, settings.adapt) and not settings.dry_run
    if not (is_on and settings.arch and installed_torch(ctx)) or local_gpus(ctx):
        return {}
    source = read_start(f"{os.path.dirname(bridges.__file__)}/sees_gpu.py", 1 << 16)
    files = {"sitecustomize.py": source.encode()}
    bridges.ensure(ctx, files)
    folders = dict.fromkeys([bridges.path_of(ctx, files), *ctx.folders_in("PYTHONPATH")])
    return {"PYTHONPATH": ":".join(folders), "CUSHIM_ANSWER_GPU": str(number(settings.arch[0]))}


def log_answers(plan: BuildPlan, ctx: Context, journal_path: str) -> list[journal.Entry]:
    asked = dict.fromkeys(read_start(f"{journal_path}.asked", 1 << 16).split())
    if not asked:
        return []
    questions = ", ".join(f"torch.cuda.{name}()" for name in asked)
    reason = f"setup.py asked {questions}, and was told of {plan.settings.arch[0]}"
    change = {"rule": RULE, "reason": reason, "removed": [], "added": []}
    with contextlib.suppress(OSError):
        record = write.record(ctx, "setup.py", "setup.py", (), changes=[change])
        write.append(ctx, plan.settings.log, record)
    return [journal.Entry("setup.py", rules=[RULE], probe=True)]
