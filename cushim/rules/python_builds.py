"""Changes to a setup.py, which `cushim run` makes and no shim does."""

from __future__ import annotations

from cushim.rules.rule import ADAPT, NO_TRIAL, Phase, Rule

answer_gpu = Rule(
    "answer-gpu",
    find=lambda _: (),  # run/gpu_question.py makes this change.
    phase=Phase.PREPARE,
    proof=NO_TRIAL,
    when=ADAPT,
    cause="a setup.py asks PyTorch for a GPU, and the machine that builds has none",
    repair="tells it, and no other program, of the GPU that you named",
    lasting_fix="let setup.py build its kernels when FORCE_CUDA=1 is set",
)
