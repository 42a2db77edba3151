"""Naming the faults in a failed build's output: those of the rules, and those of no rule."""

from __future__ import annotations

import re
from typing import NamedTuple

from cushim.rules import registry

MAX_BYTES = 64 << 20
REPAIRED, OPT_IN, EXPLAINED, UNFORESEEN = "repaired", "opt-in", "explained", "unforeseen"


class Fault(NamedTuple):
    name: str
    cause: str
    cure: str
    symptom: str
    handling: str = UNFORESEEN


_WITHOUT_A_RULE = (
    Fault(
        "extern-without-rdc",
        "device code calls a function of another file, and is not relocatable",
        "compile with -rdc=true (clang: -fgpu-rdc; CMake: CUDA_SEPARABLE_COMPILATION)",
        r"Unresolved extern function '(?!__nv_)",
    ),
    Fault(
        "no-kernel-image",
        "the program holds neither machine code nor PTX for the GPU that it ran on",
        "build again for that GPU, for instance with CUSHIM_ARCH=sm_NN",
        r"no kernel image is available|cudaErrorNoKernelImageForDevice|ERROR_NO_BINARY_FOR_GPU",
    ),
    Fault(
        "jit-without-libdevice",
        "PTX that calls `__nv_*` functions reached the driver's linker without libdevice",
        "run `cushim libdevice IN.ptx -o OUT.ptx`, or call cushim.libdevice.link_libdevice",
        r"(?s:cuLink\w+.{0,2000}?__nv_\w|__nv_\w.{0,2000}?cuLink\w+)",
    ),
    Fault(
        "import-without-device-link",
        "a shared library of relocatable device code was loaded, and never had a device link",
        "link it with nvcc, or with -Wl,--no-undefined so that cushim runs the device link",
        r"(ImportError|OSError|symbol lookup error|dlopen).{0,4096}__cudaRegisterLinkedBinary_",
    ),
    Fault(
        "import-without-runtime",
        "a shared library was loaded that has no CUDA runtime, and nothing else supplies one",
        "link it with -lcudart, or with -Wl,--no-undefined so that cushim adds the runtime",
        r"(ImportError|OSError|symbol lookup error|dlopen).{0,4096}undefined symbol: "
        r"(cuda[A-Z]|__cuda(?!RegisterLinkedBinary))",
    ),
    Fault(
        "driver-too-old",
        "the machine's driver is older than the toolkit that built the program, or there is none",
        "update the driver, or build with an older toolkit and name the GPU",
        r"driver version is insufficient|PTX was compiled with an unsupported toolchain",
    ),
    Fault(
        "unknown-cuda-version",
        "-Werror turns clang's warning about a newer toolkit into an error",
        "pass -Wno-unknown-cuda-version; cushim never switches a check off",
        r"error: CUDA version .{0,200}-Wunknown-cuda-version",
    ),
    Fault(
        "nocudalib-launch",
        "with -nocudalib, clang misses the toolkit's version and uses a removed launch call",
        "drop -nocudalib: cushim finds libdevice",
        r"undeclared identifier '?cudaConfigureCall",
    ),
    Fault(
        "gcc-offload-ptxas",
        "GCC's own offloading checks its PTX with the ptxas on PATH, which dropped its GPU",
        "pass -foffload-options=nvptx-none=-misa=sm_80, or take that ptxas off PATH",
        r"nvptx-as: ptxas (returned|terminated)",
    ),
)


def known_faults() -> list[Fault]:
    def handling(repairs: bool, default: bool) -> str:
        return EXPLAINED if not repairs else REPAIRED if default else OPT_IN

    ruled = [
        Fault(
            rule.name, rule.cause, rule.fix, rule.symptom, handling(bool(rule.repair), rule.default)
        )
        for rule in registry.every_rule()
    ]
    return [*_WITHOUT_A_RULE, *ruled]


def faults_in(output: str) -> list[tuple[Fault, str]]:
    """Each fault with the line that shows it, in the order of the output."""
    # Colours, and the quotes of gcc in a UTF-8 locale.
    text = re.sub(r"\x1b\[[\d;]*[A-Za-z]|\r", "", output)
    text = text.replace("\u2018", "'").replace("\u2019", "'")
    found = []
    for fault in known_faults():
        if match := re.search(fault.symptom, text):
            start = text.rfind("\n", 0, match.start()) + 1
            shown = text[max(start, match.start() - 120) : match.start() + 200].partition("\n")[0]
            found.append((start, fault, shown.strip()))
    return [(fault, line) for _, fault, line in sorted(found, key=lambda one: one[0])]
