"""The shell scripts of a shim folder, filled in for this installation of cushim."""

from __future__ import annotations

import os
import re
import sys
from functools import cache

from cushim.base.files import short_hash
from cushim.base.text import shell_word

_FOLDER = os.path.dirname(os.path.abspath(__file__))
HOME = os.path.dirname(os.path.dirname(_FOLDER))  # The folder that holds the package.


def script(name: str, **values: str) -> bytes:
    """A whole copy, and no link into the package, so that it outlives cushim's removal."""
    values.update(python=sys.executable, home=HOME)
    settings = " ".join(f"cushim_{key}={shell_word(value)}" for key, value in values.items())
    return os.fsencode(
        re.sub(r"(?m)^cushim_python=''.*$", lambda _: settings, text_of(name), count=1)
    )


@cache
def text_of(name: str) -> str:
    with open(os.path.join(_FOLDER, name), encoding="utf-8") as file:
        return file.read()


def version_of_scripts() -> str:
    return short_hash(HOME, text_of("launcher.sh"), text_of("identity.sh"))
