"""The installed PyTorch, read as text: importing it takes seconds."""

from __future__ import annotations

from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple, re
from cushim.base.files import find_in, read_start
from cushim.base.text import numbers_in
from cushim.machine.python import site_folders


class Torch(NamedTuple):
    folder: str
    cuda: tuple[int, ...]

    def known_gpus(self) -> list[str]:
        """As it spells them: 8.0, 9.0a."""
        text = read_start(f"{self.folder}/utils/cpp_extension.py", 1 << 20)
        listed = re.search(r"supported_arches = \[([^]]*)", text)
        return re.findall(r"\d+\.\d[af]?", listed[1] if listed else "")


def installed_torch(ctx: Context) -> Torch | None:
    """None also for one that is built without CUDA."""
    path = find_in(site_folders(ctx), "torch/version.py")
    cuda = path and numbers_in(read_start(path, 1 << 16), r"""(?m)^cuda\b.*= *['"](\d+)\.(\d+)""")
    return Torch(path.rpartition("/")[0], cuda) if cuda else None
