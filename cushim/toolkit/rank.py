"""The one ranking of toolkits, for a compile, a link, or an environment as a whole."""

from __future__ import annotations

import os
from itertools import chain

from cushim.base.context import Context
from cushim.base.cure import Cure, installing
from cushim.base.fast_stdlib import Callable, Iterator, NamedTuple, Sequence
from cushim.base.text import dotted
from cushim.machine.python import NAMED_BY, Origin
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.discover import discovered, distinct
from cushim.toolkit.layout import Toolkit, toolkit_at

# How a toolkit's release stands to that of some objects, the best first.
SAME, SAME_MAJOR, OLDER_MINOR, NEWER_MAJOR, OLDER_MAJOR = range(5)


class Want(NamedTuple):
    pieces: Sequence[str] = ()
    gpus: Sequence[str] = ()
    release: tuple[int, ...] = ()  # Of what is built already. (12,) if only that much shows.
    exactly: bool = False  # Else any later release may have built it too.
    compiling: Toolkit | None = None  # The one that the command compiles with.
    named: Sequence[Toolkit] = ()  # Those that its folders and libraries point into.
    last_resort: Toolkit | None = None  # One that only the compiler's own search finds.
    bound: bool = False  # Does the user's setting hold, even where it does not suit?
    drawbacks: Callable[[Toolkit], Sequence[str]] = lambda _: ()  # Lesser ones, "" for each absent.


class Ranked(NamedTuple):
    toolkit: Toolkit
    faults: tuple[tuple[int, str], ...]  # Each weight with its reason, the gravest first.

    @property
    def weights(self) -> tuple[int, ...]:
        return tuple(weight for weight, _ in self.faults)


def rank(ctx: Context, settings: Settings, want: Want) -> list[Ranked]:
    """Every toolkit, the best first. Among equals, the order is that in which they are found."""
    return sorted(_judged(ctx, settings, want), key=lambda ranked: ranked.weights)


def best(ctx: Context, settings: Settings, want: Want) -> tuple[Toolkit | None, str]:
    """The first of `rank`, and why. It looks no further than a toolkit with no fault."""
    seen = []
    for ranked in _judged(ctx, settings, want):
        seen.append(ranked)
        if not any(ranked.weights):
            break
    if not seen:
        return None, ""
    first = min(seen, key=lambda item: item.weights)
    why = [f"found through {first.toolkit.found.words}"]
    for other in seen[: seen.index(first)]:
        pairs = zip(other.faults, first.faults)
        why.append(f"{other.toolkit.root} {next(a[1] for a, b in pairs if a[0] != b[0])}")
    return first.toolkit, "; ".join(why)


def general_want(ctx: Context, settings: Settings) -> Want:
    """For an environment as a whole, where there is no one command to suit."""
    from cushim.machine.torch import installed_torch

    torch = installed_torch(ctx)  # It refuses a compiler of another major release.
    pieces, release = (abilities.NVCC, abilities.LIBDEVICE), torch.cuda[:1] if torch else ()
    return Want(pieces, settings.arch, release, exactly=True, bound=True)


def general_toolkit(ctx: Context, settings: Settings) -> Toolkit | None:
    return best(ctx, settings, general_want(ctx, settings))[0]


def all_toolkits(ctx: Context, settings: Settings) -> Iterator[Toolkit]:
    return distinct(chain([configured_toolkit(ctx, settings)], discovered(ctx)))


def configured_toolkit(ctx: Context, settings: Settings) -> Toolkit | None:
    """The one that `cuda_path` or `cuda` names."""
    if not settings.cuda_path:
        return _of_release(ctx, settings) if settings.cuda else None
    origin = settings.origins["cuda_path"].label
    named = f"{origin}: cuda_path" if origin in settings.files else origin
    toolkit = toolkit_at(ctx, settings.cuda_path, Origin(NAMED_BY, origin))
    if toolkit is None or not os.path.exists(settings.cuda_path):
        raise InvalidSetting(f"{named} names {settings.cuda_path}, where there is no CUDA toolkit")
    if not abilities.is_of_release(toolkit, settings.cuda):
        other = f"{settings.origins['cuda']} asks for CUDA {dotted(settings.cuda)}"
        raise InvalidSetting(f"{named} names {abilities.label(toolkit)}, but {other}")
    return toolkit


def _of_release(ctx: Context, settings: Settings) -> Toolkit:
    origin = settings.origins["cuda"].label
    for toolkit in discovered(ctx):
        if toolkit.tool(abilities.NVCC) and abilities.is_of_release(toolkit, settings.cuda):
            return toolkit
    raise InvalidSetting(
        f"{origin} asks for CUDA {dotted(settings.cuda)}, which is not on this machine",
        installing("install it", release=settings.cuda),
        Cure("build with `cushim run --fix`"),
    )


def fit(toolkit: Toolkit, release: tuple[int, ...]) -> int:
    version = abilities.version(toolkit)[: len(release)]
    if not version or not release:
        return SAME_MAJOR
    if version[0] != release[0]:
        return NEWER_MAJOR if version > release else OLDER_MAJOR
    return SAME if version == release else SAME_MAJOR if version > release else OLDER_MINOR


def _judged(ctx: Context, settings: Settings, want: Want) -> Iterator[Ranked]:
    configured = configured_toolkit(ctx, settings)
    meant = [configured, *want.named]
    found = chain([want.compiling], meant, discovered(ctx), [want.last_resort])
    for toolkit in [configured] if configured and want.bound else distinct(found):
        yield Ranked(toolkit, tuple(_faults(toolkit, want, any(map(toolkit.is_same, meant)))))


def _faults(toolkit: Toolkit, want: Want, is_meant: bool) -> Iterator[tuple[int, str]]:
    for piece in want.pieces:
        yield not abilities.has(toolkit, piece), f"has no {piece}"
    yield bool(want.compiling) and not toolkit.is_same(want.compiling), "is not the compiler's"
    distance = fit(toolkit, want.release) if want.release else SAME
    made_them = want.exactly and len(want.release) > 1 and distance == SAME
    refused = [gpu for gpu in want.gpus if not made_them and abilities.rejects(toolkit, gpu)]
    yield bool(refused), f"does not support {', '.join(refused)}"
    if not want.exactly and distance in (SAME_MAJOR, NEWER_MAJOR):
        distance = SAME
    if is_meant and distance <= SAME_MAJOR:
        distance = SAME
    yield distance, f"is not CUDA {dotted(want.release)}"
    for drawback in want.drawbacks(toolkit):
        yield bool(drawback) and not is_meant, drawback
