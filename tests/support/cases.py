"""The build cases, which tests/cases/README.md describes."""

import tomli

from support.sandbox import SOURCES

CASES = {
    f"{path.parent.name}/{path.stem}": tomli.loads(path.read_text())
    for path in sorted(SOURCES.parent.glob("*/*.toml"))
}
