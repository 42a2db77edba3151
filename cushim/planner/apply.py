"""From the edits of one phase to the command that they add up to."""

from __future__ import annotations

import os

from cushim.argv.dialects import NVCC_DIALECT
from cushim.argv.parse import Command
from cushim.argv.response import join_words
from cushim.base.context import NVCC_VARIABLES, Context
from cushim.base.fast_stdlib import Sequence
from cushim.base.files import short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder, prune
from cushim.rules.finding import Edit, Step


class Clash(Exception):
    """Two edits want the same thing changed, so neither can be trusted."""


def _check(command: Command, changes: Sequence[Edit]) -> None:
    claims = [(" ".join(command.typed(arg)), arg.start) for edit in changes for arg in edit.replace]
    claims += [("the tool", -1) for edit in changes if edit.tool]
    if twice := [claim for claim in claims if claims.count(claim) > 1]:
        raise Clash(f"two rules would both replace {twice[0][0]}")


def edited(
    ctx: Context, command: Command, changes: Sequence[Edit]
) -> tuple[list[str], dict[str, str], list[Step]]:
    """The new argv, the variables to set and the steps to run. The user's order is kept."""
    _check(command, changes)
    words = [[word] for word in command.words]
    for found in changes:
        for arg, replacement in found.replace.items():
            words[arg.start : arg.end] = [list(replacement), *[[]] * (arg.end - arg.start - 1)]
    options = [word for found in changes for word in found.add]
    last = _once([word for found in changes for word in found.last])
    if any("-rpath" in word for word in last):
        # CMake pads its run path with colons, and cuts it out at install. One of ours after it
        # would be left with an empty entry, which means the working folder.
        for arg in command.all("-Wl,"):
            if arg.value.startswith("-rpath,") and arg.value.endswith(":"):
                last, words[arg.start] = [*last, *words[arg.start]], []
    if dashes := command.last("--"):
        # After `--` an option would be a file, and a library cannot go before the inputs.
        words[dashes.start] = options if last else [*options, "--"]
        options = []
        if last:
            words[dashes.end :] = [list(map(_as_a_file, typed)) for typed in words[dashes.end :]]
    pairs = zip(["", *last], last)
    has_file = any(word[:1] != "-" and before != "-Xlinker" for before, word in pairs)
    if has_file and command.dialect is not NVCC_DIALECT and command.value("-x") not in ("", "none"):
        last = ["-x", "none", *last]

    folders = dict.fromkeys(folder for found in changes for folder in found.path)
    env = {"PATH": ":".join([*folders, *ctx.folders_in("PATH")])} if folders else {}
    env.update((name, value) for found in changes for name, value in found.env.items())
    steps = list({step.title: step for found in changes for step in found.steps}.values())
    argv = [word for found in changes for word in found.first]
    if argv and command.spans and command.spans[0].variable == NVCC_VARIABLES[0]:
        words[0][:0], argv = argv, []  # nvcc reads that variable before its arguments.
    index = 0
    for span in command.spans:
        argv += _flat(words[index : span.start])
        index = span.end
        inside = _flat(words[span.start : span.end])
        if tuple(inside) == command.words[span.start : span.end]:
            argv += span.typed
        elif span.variable:
            env[span.variable] = join_words(inside)
        else:
            path, step = _response_file(ctx, inside)
            argv += ["--options-file", path] if command.dialect is NVCC_DIALECT else [f"@{path}"]
            steps.append(step)
    return [*argv, *_flat(words[index:]), *options, *last], env, steps


def _as_a_file(word: str) -> str:
    return f"./{word}" if word.startswith("-") and word != "-" else word


def _flat(groups: Sequence[Sequence[str]]) -> list[str]:
    return [word for group in groups for word in group]


def _once(words: list[str]) -> list[str]:
    """Two rules may want the same folder."""
    folders = {word for word in words if word.startswith(("-L", "-Wl,-rpath,"))}
    return [
        word for index, word in enumerate(words) if word not in folders or word not in words[:index]
    ]


def _response_file(ctx: Context, words: list[str]) -> tuple[str, Step]:
    """An edited response file stays a file: a copy in the cache, never the user's own."""
    data = os.fsencode(join_words(words) + "\n")
    path = f"{own_folder(ctx, 'cache')}/responses/{short_hash(data)}{len(data):x}.rsp"

    def write() -> None:
        prune(make_own_folder(ctx, "cache", "responses"))
        write_whole(path, data, 0o600)

    return path, Step(f"write the edited response file {path}", write)
