"""Installing a gcc for nvcc. What it builds runs on the system's own libraries."""

from __future__ import annotations

import glob
import os
import re

from cushim.base.files import find_in, read_start, write_whole
from cushim.base.text import numbers_in
from cushim.cuda.markers import LOADER_FOLDERS, MACHINE, MULTIARCH
from cushim.install import store
from cushim.install.errors import InstallError
from cushim.install.sources import conda
from cushim.install.sources.installer import Download
from cushim.machine.installed import WRAPPERS

MEGABYTES = 140
_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# The gcc of each libstdc++.so.6.0.N. A later gcc's programs would not start on it.
_GCC_OF_LIBRARY = {25: 8, 28: 10, 29: 11, 30: 12, 31: 13, 33: 14, 34: 15, 35: 16}
_OLDEST = 9
_RUNTIMES = {"libstdc++.so": 6, "libgomp.so": 1, "libatomic.so": 1}
_WRAPPER = """\
#!/bin/sh
# Made by cushim. Where the system has headers, this gcc takes them in place of conda's.
[ ! -e /usr/include/stdio.h ] || set -- {system} "$@"
exec "$(dirname "$(readlink -f "$0")")"/../bin/{real} "$@"
"""


def suitable(newest_for_toolkit: int) -> int:
    return max(min(newest_for_toolkit, _newest_for_the_system()), _OLDEST)


def _newest_for_the_system() -> int:
    library = os.path.realpath(find_in(LOADER_FOLDERS, "libstdc++.so.6"))
    [revision] = numbers_in(library, r"\.so\.6\.0\.(\d+)$") or [99]
    return max((gcc for first, gcc in _GCC_OF_LIBRARY.items() if first <= revision), default=0)


def install(download: Download, major: int) -> None:
    prefix, triple = f"{download.store}/compilers/{major}", f"{MACHINE}-conda-linux-gnu"
    os.makedirs(os.path.dirname(prefix), exist_ok=True)
    conda.fetch(download, [f"gxx_impl_{_PLATFORMS.get(MACHINE, MACHINE)}={major}"], prefix)
    own = glob.glob(f"{glob.escape(prefix)}/lib/gcc/{triple}/*")
    if not own:
        raise InstallError("the installer ended well, but left no gcc")
    system = [folder for folder in LOADER_FOLDERS if os.path.isdir(folder)]
    # conda's run path would hide the system's libstdc++ from every library that is loaded later.
    specs = read_start(f"{own[0]}/specs", 1 << 20)
    for_links = f"-rpath-link {':'.join(system)}"
    write_whole(f"{own[0]}/specs", os.fsencode(re.sub(r"-rpath [^}]+", for_links, specs)))
    for name, version in _RUNTIMES.items():
        for folder in (
            own[0],
            f"{prefix}/lib",
            f"{prefix}/{triple}/lib",
            f"{prefix}/{triple}/sysroot/lib",
        ):
            if os.path.lexists(f"{folder}/{name}"):
                os.unlink(f"{folder}/{name}")
        is_too_old = name == "libstdc++.so" and major > _newest_for_the_system()
        library = find_in(system, f"{name}.{version}")
        if library and not is_too_old:  # Else the static one is linked.
            os.symlink(library, f"{own[0]}/{name}")
    options = f"--sysroot=/ -idirafter /usr/include/{MULTIARCH} -B/usr/lib/{MULTIARCH}"
    os.mkdir(f"{prefix}/{WRAPPERS}")
    for name in ("gcc", "g++", "cc", "c++"):
        script = _WRAPPER.format(system=options, real=f"{triple}-{name}")
        write_whole(f"{prefix}/{WRAPPERS}/{name}", os.fsencode(script), 0o755)
    store.mark(prefix, WRAPPERS)
