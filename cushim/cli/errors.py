"""`cushim errors`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import either
from cushim.cli.command import JSON, Given, Subcommand
from cushim.cli.output import heading, say, say_json, table, warn
from cushim.diagnosis import catalogue, matching
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import Diagnosis, Fault
from cushim.settings.flags import Option
from cushim.settings.values import known

_PREFACE = """\
# Errors and their causes

Search this page for the error that you see. `cushim run` names these causes when a command fails,
and `cushim diagnose FILE` finds them in a saved log. Both also look at your machine, so their
advice is more exact than this page. The page is the output of `cushim errors --markdown`."""
_HELP = """
List the errors that cushim can name, or check a site's own files of them.

With --check, the arguments are files, and the default is those that are in use. The exit
status is then 1 if a file's samples do not bear it out, and 2 if a file is invalid.
`cushim diagnoses` is another name for this command.

Examples:
    cushim errors no-kernel-image
    cushim errors --check /etc/cushim/diagnoses.d/modules.toml
"""
_OPTIONS = {
    "check": Option("", "Check files of diagnoses, and run their samples"),
    "markdown": Option("", "Print the reference page"),
    **JSON,
}
_SUBJECTS = {
    "repairs.toml": "Errors that cushim repairs or explains as they happen",
    "tools.toml": "Compilers, their options, CMake and Meson",
    "sources.toml": "Source code",
    "links.toml": "Linking",
    "pytorch.toml": "PyTorch extensions",
    "others.toml": "The HPC SDK, JIT compilers, bindings and containers",
    "running.toml": "Running a program",
    "observed.toml": "Builds that pass, but miss their aim",
}
_MAX_LINES = 4


def main(ctx: Context, given: Given) -> int:
    if given.check:
        return _check(given.words or catalogue.site_files(ctx))
    if given.markdown:
        print("\n".join(reference()))
        return 0
    faults = {fault.name: fault for fault in matching.known_faults(ctx)}
    wanted = [faults[known(name, faults, "unknown fault")] for name in given.words]
    shown = [(fault, _in_general(fault)) for fault in wanted or sorted(faults.values())]
    if given.json:
        say_json(
            [
                {**said.as_data(), "symptom": fault.symptom, "file": fault.file}
                for fault, said in shown
            ]
        )
    elif not wanted:
        say(*table([(said.name, said.cause) for _, said in shown]))
    else:
        for fault, said in shown:
            heading(said.name, f"  cause  {said.cause}", f"  cure   {either(said.cures)}")
            say(f"  file   {fault.file}", *(f"  seen   {line}" for line in _errors(fault)))
    return 0


def _check(files: Sequence[str]) -> int:
    faults = catalogue.faults_in([*catalogue.own_files(), *files])
    theirs = [fault for fault in faults if fault.file in files]
    is_valid = True
    for fault in theirs:
        if not fault.samples:
            warn(f"{fault.file}: {fault.name} has no sample, so only its form was checked")
            continue
        for flaw in matching.sample_faults(fault, faults):
            warn(f"{fault.file}: {fault.name}: {flaw}")
            is_valid = False
    if is_valid:
        say(f"{len(theirs)} diagnoses in {len(files)} files are valid.")
    return 0 if is_valid else 1


def reference() -> Iterator[str]:
    yield _PREFACE
    faults = sorted(catalogue.faults_in(catalogue.own_files()))
    for file, subject in _SUBJECTS.items():
        yield f"\n## {subject}"
        for fault in (fault for fault in faults if os.path.basename(fault.file) == file):
            said = _in_general(fault)
            yield f"\n### {fault.name}\n"
            if errors := _errors(fault):
                yield from ("```text", *errors, "```\n")
            yield f"- Cause: {said.cause}.\n- Cure: {either(said.cures)}."


def _in_general(fault: Fault) -> Diagnosis:
    """As for its first sample, which fills in the names."""
    for sample in fault.samples[:1]:
        build = FailedBuild.of_another_machine(sample.get("output", ""), sample.get("env", {}))
        if found := matching.diagnose(build, [fault]):
            return found[0]
    build = FailedBuild.of_another_machine("", {})
    return Diagnosis(
        fault.name, fault.cause, [matching.cure_from(build, cure, None) for cure in fault.cures]
    )


def _errors(fault: Fault) -> list[str]:
    builds = (
        FailedBuild.of_another_machine(sample.get("output", ""), sample.get("env", {}))
        for sample in fault.samples
    )
    lines = (found.line for build in builds for found in matching.diagnose(build, [fault]))
    return list(dict.fromkeys(lines))[:_MAX_LINES]


def _offered(ctx: Context) -> list[str]:
    return [fault.name for fault in matching.known_faults(ctx)]


COMMAND = Subcommand(main, _HELP, _OPTIONS, "[NAME...]", _offered)
