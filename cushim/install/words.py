"""What the arguments of `cushim install` name."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cushim.cuda import releases
from cushim.cuda.components import GCC, INSTALLABLE_NAMES, component_of
from cushim.cuda.releases import Version
from cushim.install.errors import InstallError
from cushim.settings.values import InvalidSetting, known

_OTHER_NAMES = {"g++": GCC, "gxx": GCC, "host-compiler": GCC, "thrust": "cccl", "cub": "cccl"}


def release_and_parts(words: Sequence[str]) -> tuple[Version, tuple[str, ...]]:
    """The release, if one was typed, and the components. Each of those may have `==VERSION`."""
    items = [item for word in words for item in word.replace(",", " ").split()]
    versions = {releases.parse_update(item) for item in items} - {()}
    if len(versions) > 1:
        raise InstallError("name one release at a time")
    parts = (_part(item) for item in items if not releases.parse_update(item))
    return next(iter(versions), ()), tuple(dict.fromkeys(parts))


def _part(item: str) -> str:
    typed, has_version, version = item.partition("==")
    plain = typed.lower().replace("_", "-").removeprefix("nvidia-").removeprefix("lib")
    holder = None if plain in INSTALLABLE_NAMES else component_of(typed)
    try:
        meant = holder.name if holder else _OTHER_NAMES.get(plain, plain)
        name = known(meant, INSTALLABLE_NAMES, "there is no CUDA release and no component")
    except InvalidSetting as error:
        raise InstallError(f"{error}; write a release like 13.0, or 12") from None
    if has_version and not re.fullmatch(r"\d+(\.\d+)*(\.post\d+)?", version):
        raise InstallError(f"write the version of {item!r} like {name}==9.10.2")
    return name + has_version + version
