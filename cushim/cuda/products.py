"""The architecture of each NVIDIA product, by the name that nvidia-smi prints or a user types."""

from __future__ import annotations

import re

# Words that say how a chip is sold, and not which chip it is.
_PACKAGING = (
    r"\b(?:nvidia|geforce|tesla|jetson|agx|laptop|embedded|gpu|generation|edition|workstation"
    r"|server|with|max-q|design|oem|active|sff|lc|ac|nvgpu|pcie|sxm\d?|nvl\d*|hbm\de?|\d+ ?gb?)\b"
)
# Patterns for the rest of the name, in lower case and with no spaces or dashes.
_PRODUCTS = {
    35: r"k[24]0\w?",
    37: r"k80",
    50: r"gtx750(ti)?|m10",
    52: r"gtx9\d0(ti)?|m[46]0",
    53: r"nano|tx1",
    60: r"(quadro)?g?p100",
    61: r"(gtx)?10[5-8]0(ti)?|p40?|(quadro)?p\d000|titanxp",
    62: r"tx2",
    70: r"(quadro)?g?v100s?|titanv",
    72: r"xavier(nx)?",
    75: r"t4g?|(rtx)?20[678]0(ti|super)?|(gtx)?16[356]0(ti|super)?|titanrtx|rtx8000"
    r"|quadrortx[3-8]000|(quadro)?t(400e?|5[05]0|600|1[02]00|2000)|mx[45]50|cmp[345]0hx"
    r"|matroxdseriesd24[58]0|dgxdisplay",
    80: r"a(100(pg509200)?|x?800|30)|pg50(6232|9210)",
    86: r"a(10[gm]?|16|2|40)|(rtx)?30[5-9]0(ti)?|rtx2050|mx570a?|cmp[79]0hx"
    r"|(quadro)?(rtx)?a(\d[05]00h?|[45]00)",
    87: r"orin(nano|nx)?",
    89: r"l(2|4|20|40s?)|(rtx)?40[5-9]0(ti)?(super|d)?|rtx3050a|rtx\d{3,4}e?ada",
    90: r"h(100|200|800|20(3e)?)|gh200",
    100: r"b[12]00|gb200|drivep2021",
    103: r"g?b300",
    110: r"thor",
    120: r"(rtx)?50[5-9]0(ti|d|dv2)?|rtxpro\d{3,4}(blackwell)?|rtx6000d",
    121: r"gb10|(dgx)?spark",
}


def gpu_of_product(name: str) -> str:
    """`sm_89` for `NVIDIA GeForce RTX 4090`. Empty for a name that is unknown or ambiguous."""
    chip = re.sub(r"[\s()-]", "", re.sub(_PACKAGING, "", name.lower().replace("_", " ")))
    matching = (number for number, names in _PRODUCTS.items() if re.fullmatch(names, chip))
    return next((f"sm_{number}" for number in matching), "")
