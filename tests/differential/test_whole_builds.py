"""A generated project that builds bare gives the same under `cushim run`, with each flag.

    DIFFERENTIAL_PROJECTS=170 DIFFERENTIAL_CHANGES=300 pytest -n auto tests/differential -k whole

Each project is built plain, with --adapt or --fix, and with --narrow.
Compared are the status and output of each run, the toolkit that the program says it was made with,
and its machine code. A project that fails bare is replaced by the next of that seed's series.
"""

import os
import random
import re

import pytest
from differential import projects
from elftools.elf.elffile import ELFFile

FIRST = int(os.environ.get("DIFFERENTIAL_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DIFFERENTIAL_PROJECTS", "6")))
TOOLKIT_SEEDS = range(FIRST, FIRST + int(os.environ.get("DIFFERENTIAL_CHANGES", "4")))
_TRIES = 20
# Times, and the compiler's path as CMake prints it.
_VARYING = r" \(\d+\.\ds\)|(?<=compiler: )/\S+"
_CODE = "$CUDA12/bin/cuobjdump --extract-elf all ../app >/dev/null"


def observed(box, project, flags):
    """With None for the flags, it runs bare, and gives None if that fails."""
    said = []
    for at, is_under_cushim in enumerate(project.runs):
        script = f"exec 2>&1\n{'touch kernel.cu' * at}\n{project.command}"
        is_bare = flags is None or not is_under_cushim
        done = box.bare(script, None) if is_bare else box.run(script, None, flags)
        said += [done.status, re.sub(_VARYING, "", done.text)]
        if flags is None and done.status:
            return None
    untouched = own_files(box, project)
    program = box.bare(f"(mkdir code; cd code; {_CODE}); ./app", None)
    if flags is None and program.status:
        return None
    return {
        "runs": said,
        "program": program,
        "code": machine_code(box.work / "code"),
        "files": untouched,
    }


def own_files(box, project):
    """Each with its date, but for the source that a second run touches."""
    paths = (box.work / name for name in project.files if name != "kernel.cu")
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def machine_code(folder):
    """For each GPU, the instructions of the kernel."""

    code = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            if section := ELFFile(file).get_section_by_name(".text._Z5scalePf"):
                code[path.name.split(".")[-2]] = section.data()
    return code


def differences(box, project):
    files = {name: box.expand(text) for name, text in project.files.items()}
    box.set_up(**project.machine, files=files)
    with box.undone():
        bare = observed(box, project, None)
    if bare is None:
        return None
    found = {}
    for flags in project.flags:
        with box.undone():
            wanted, seen = dict(bare), observed(box, project, flags)
        if "--arch" in flags:  # Then other GPUs may come or go, as was asked.
            wanted["code"] = {gpu: to for gpu, to in bare["code"].items() if gpu == projects.TARGET}
            seen["code"] = {gpu: seen["code"].get(gpu) for gpu in wanted["code"]}
        found |= {
            (flags, key): (wanted[key], seen[key]) for key in bare if wanted[key] != seen[key]
        }
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_a_whole_build_is_unchanged(new_box, tmp_path_factory, seed):
    answers = {"XDG_CACHE_HOME": f"{tmp_path_factory.getbasetemp()}/cache"}  # They take seconds.
    for attempt in range(_TRIES):
        project = projects.project(f"{seed}.{attempt}")
        if (found := differences(new_box(env=answers), project)) is not None:
            assert not found, project
            return
    pytest.fail("no project of this seed builds bare")


@pytest.mark.parametrize(
    ("flags", "what"), [("--cuda-path $CUDA12", "program"), ("--enable narrow-gpus", "code")]
)
def test_a_difference_is_seen(new_box, flags, what):
    files = {**projects.project(0).files, "main.cpp": "void start(); int main() { start(); }"}
    files["kernel.cu"] = projects.KERNEL.format(stand_in="", use="0")
    machine = {"path": ["$CUDA13/bin"], "env": {"CUSHIM_ARCH": "sm_80"}}
    command = f"nvcc {projects.GPUS[4][0]} kernel.cu main.cpp -o app"
    project = projects.Project(machine, files, command, [flags], [True])
    assert (flags, what) in differences(new_box(), project)


def not_compiled(folder):
    """Each file that is no compiler's and not in CMake's folder, with its contents and date."""
    paths = (
        path for path in folder.rglob("*") if path.is_file() and folder / "out" not in path.parents
    )
    contents = {path: path.read_bytes() for path in paths}
    return {
        path: (data, path.lstat().st_mtime_ns, path.lstat().st_mode)
        for path, data in contents.items()
        if not data.startswith((b"\x7fELF", b"!<arch>"))
    }


@pytest.mark.parametrize("seed", TOOLKIT_SEEDS)
def test_a_change_of_toolkit_touches_only_what_compilers_made(new_box, tmp_path_factory, seed):
    pick = random.Random(seed).choice
    command, files = projects.with_side_effects(seed)
    answers = {"XDG_CACHE_HOME": f"{tmp_path_factory.getbasetemp()}/cache"}
    box = new_box(
        path=["$CUDA13/bin"], usr_local={"cuda-12.4": "$CUDA12"}, files=files, env=answers
    )
    assert pick((box.bare, box.run))(command, None).status
    made = {path for path in not_compiled(box.work) if path.name not in files}
    assert box.work / "settings.txt" in made
    for path in sorted(made, key=lambda path: path.stat().st_mtime_ns):
        path.write_text(f"{path.read_text()}\n# The user's own edit.\n")
    (box.work / "settings.txt").touch()  # It stays newer than what it was made from.
    before = not_compiled(box.work)
    box.run(command, 0, f"--fix {pick(('', '--arch sm_80'))}")
    assert not_compiled(box.work) == before
    said = box.bare("./app").out
    assert "nvcc 12" in said and not re.search(r"nvcc 13|13000", said)
