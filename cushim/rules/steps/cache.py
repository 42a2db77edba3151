"""Where the files that steps make are kept: in the cache, never stale, and not for ever."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Callable, Sequence
from cushim.base.files import short_hash
from cushim.base.folders import ScratchFolder, make_own_folder, own_folder, prune
from cushim.rules.finding import Step, StepFailed


def product_path(
    ctx: Context, purpose: Sequence[object], inputs: Sequence[object], name: str
) -> str:
    """Each purpose, such as one link's output, has a folder for its newest products."""
    import hashlib

    state = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]
    return f"{own_folder(ctx, 'cache')}/products/{short_hash(ctx.cwd, *purpose)}/{state}/{name}"


def product_step(
    ctx: Context,
    title: str,
    path: str,
    make: Callable[[str], None],
    by_hand: tuple[str, ...] = (),
    beside: Sequence[str] = (),
) -> Step:
    """A step that calls `make` with a scratch folder, unless the product is there already."""
    files = [path, *(f"{os.path.dirname(path)}/{name}" for name in beside)]

    def run() -> None:
        if not all(is_made(ctx, file) for file in files):
            _make(ctx, files, make)

    return Step(title, run, by_hand)


def _make(ctx: Context, files: Sequence[str], make: Callable[[str], None]) -> None:
    """Each file appears whole, and the first of them last."""
    purpose_folder = os.path.dirname(os.path.dirname(files[0]))
    with ScratchFolder(ctx) as scratch:
        make(scratch)
        make_own_folder(ctx, "cache", *files[0].split("/")[-4:-1])
        for file in reversed(files):
            if not os.path.exists(file):  # Else a linker may be reading it.
                os.replace(f"{scratch}/{os.path.basename(file)}", file)
    # Configure scripts link many programs under one name, some of them at once.
    prune(purpose_folder, keep=4, min_age=0)
    prune(os.path.dirname(purpose_folder))


def is_made(ctx: Context, path: str) -> bool:
    """Is the product there? If so it counts as newly used."""
    try:
        make_own_folder(ctx, "cache", "products")
        for place in (path, os.path.dirname(path), os.path.dirname(os.path.dirname(path))):
            os.utime(place)
        status = os.stat(path)
    except OSError:
        return False
    if status.st_size == 0 or status.st_uid != os.geteuid():
        os.unlink(path)
        return False
    return True


def run_tool(ctx: Context, argv: Sequence[str], scratch: str) -> None:
    """Run one tool of a step. It is silent unless it fails, and then its own error shows."""
    status, output = ctx.build(argv, scratch)
    if status:
        raise StepFailed(f"{os.path.basename(argv[0])} failed\n{output}")
