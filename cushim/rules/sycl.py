"""SYCL for NVIDIA GPUs, whose driver ignores most ways of naming one."""

from __future__ import annotations

from cushim.binary import device
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.clang import sycl
from cushim.call.job import Job, link_if_any
from cushim.cuda.gpus import NATIVE
from cushim.rules.args import gpu_words, name_the_target
from cushim.rules.finding import Edit, change
from cushim.rules.rule import Findings, on_compile


@on_compile(
    "sycl-spelling",
    cause="the GPU is named in a way that the SYCL driver ignores or rejects",
    repair="rewrites it as `-Xsycl-target-backend=nvptx64-nvidia-cuda --offload-arch=`",
    lasting_fix="pass -Xsycl-target-backend=nvptx64-nvidia-cuda --offload-arch=sm_NN for each",
)
def sycl_spelling(call: Call, job: Job) -> Findings:
    if call.is_probe:
        return
    targets = sycl.targets_of(call)
    misspelt = [target for target in targets if sycl.is_misspelt(call, target)]
    if misspelt and (arg := call.command.last("-fsycl-targets")):
        valid = dict.fromkeys(sycl.TRIPLE if target in misspelt else target for target in targets)
        gpus = gpu_words(call, job, [gpu for gpu in map(sycl.gpu_in, misspelt) if gpu])
        words = [f"-fsycl-targets={','.join(valid)}", *gpus]
        yield Edit(f"the driver rejects the target {misspelt[0]}", replace={arg: words})
    for request in sycl.requests_of(call):
        if not request.heard and NATIVE not in request.gpus:
            reason = f"the driver does not heed {' '.join(call.command.typed(request.arg))}"
            yield Edit(reason, replace={request.arg: gpu_words(call, job, request.gpus)})


@on_compile(
    "sycl-arch",
    cause="no GPU is named, so the SYCL driver builds for sm_50, which CUDA 13 dropped",
    repair="adds the target GPU for the nvptx64 backend",
    lasting_fix="pass -Xsycl-target-backend=nvptx64-nvidia-cuda --offload-arch=sm_NN",
)
def sycl_arch(call: Call, job: Job) -> Findings:
    if job.native or not job.object_gpus:
        yield from name_the_target(call, job)


@on_compile(
    "sycl-link",
    cause="a SYCL link omits the objects' target or GPU, and drops their kernels",
    repair="adds the objects' targets and GPUs",
    lasting_fix="give the link the same -fsycl-targets and GPU options as the compiles",
)
def sycl_link(call: Call, job: Job) -> Findings:
    link = link_if_any(call)
    if not link or not job.object_gpus:
        return
    words = []
    if not sycl.targets_of(call):
        images = (image for module in link.modules for image in module.images)
        triples = {image.code for image in images if image.carrier == device.SYCL}
        words.append(f"-fsycl-targets={','.join(sorted(triples))}")
    target = target_of(call, job)
    if job.named:
        lost = sycl.dropped_gpus(call, (*job.gpus, *target.gpus))
    else:
        lost = target.gpus if target.why else ()
    if words := [*words, *gpu_words(call, job, lost)]:
        yield change(f"the objects hold kernels for {', '.join(job.object_gpus)}", *words)
