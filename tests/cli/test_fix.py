"""`cushim run --fix` and `--report`. tests/cases/fix has the builds that download."""

import json

import pytest

from support import index

TWO = {"path": ["$CUDA13/bin"], "usr_local": {"cuda-12.4": "$CUDA12"}}
OLD = "int wait() { return cudaThreadSynchronize(); }"
COUNT = "echo >>runs; "


def runs(box):
    return len((box.work / "runs").read_text())


def report(box):
    return json.loads((box.work / "report.json").read_text())


def test_without_the_flag_nothing_runs_twice_and_the_last_line_says_what_it_would_do(new_box):
    box = index.serve(new_box())
    failed = box.run(f"{COUNT}nvcc -c flat.cu", 127, "--report report.json")
    assert failed.err.splitlines()[-1].startswith("cushim: `cushim run --fix` would apply")
    assert runs(box) == 1 and not list(box.home.rglob("ptxas"))
    [cause] = report(box)["causes"]
    assert cause["cures"][0]["command"] == "cushim install" and report(box)["status"] == 127


def test_the_least_change_is_made_remembered_shown_and_forgotten(new_box):
    box = new_box(**TWO, files={"old.cu": OLD, "below/old.cu": OLD})
    said = box.run(f"{COUNT}nvcc -c old.cu", 0, "--fix --report report.json").err
    assert "adapt = true" in said and runs(box) == 1
    told = report(box)
    assert [run["status"] for run in told["rounds"]] == [0] and "removed-aliases" in told["changes"]
    assert "--fix    chose adapt" in box.run("nvcc -c old.cu", 0, "--summary").err
    assert (
        json.loads(box.bare("cushim config --json").out)["settings"]["adapt"]["origin"] == "--fix"
    )
    assert "-arch=sm_75" in box.bare("cushim explain -- nvcc -arch=sm_35 -c old.cu").out
    box.bare("cd below; cushim run -- nvcc -c old.cu")
    box.bare("CUSHIM_ADAPT=0 cushim run -- nvcc -c old.cu", 2)
    box.bare("cushim config --forget; cushim run -- nvcc -c old.cu", 2)


def test_a_driver_that_was_named_is_served_although_no_gpu_is_known(new_box):
    box, build = new_box(**TWO), "nvcc exp.cu -o app"
    assert box.run(build, 0, "--driver 580").err == ""
    assert "warning: app cannot run on any GPU" in box.run(build, 0, "--driver 550").err
    box.run(build, 0, "--driver 550 --fix")
    assert "CUDA 12" in box.bare("cushim inspect --driver 550 app", 2).out


def test_the_users_own_setting_is_not_overruled(new_box):
    box = new_box(**TWO, files={"old.cu": OLD, "cushim.toml": "adapt = false"})
    box.run(f"{COUNT}nvcc -c old.cu", None, "--fix --cuda-path $CUDA13")
    assert runs(box) == 1


def test_a_cure_that_does_not_help_is_applied_once(new_box):
    box = index.serve(new_box(path=["$CUDA13/bin"]))
    said = "a.cu:1:10: fatal error: cufft.h: No such file or directory"
    failed = box.run(f"{COUNT}echo '{said}'; exit 3", 3, "--fix --report report.json")
    cures = [cure["command"] for cure in report(box)["cures"]]
    assert cures[0] == "cushim install cufft" and len(set(cures)) == len(cures) == runs(box) - 1
    assert "--- cushim: run 2 ---" in failed.err


def test_with_no_network_it_ends_as_the_build_did(new_box):
    box = new_box(env={"PIP_INDEX_URL": "http://127.0.0.1:9", "PIP_RETRIES": "1"})
    failed = box.run(f"{COUNT}nvcc -c flat.cu", 127, "--fix")
    assert "the package index cannot be reached" in failed.err and runs(box) == 1


def test_an_interrupt_stops_all_of_it(new_box):
    box = index.serve(new_box(path=["$CUDA13/bin"], files={"a.cu": "#include <cufft.h>"}))
    box.run(
        f"{COUNT}trap 'exit 1' TERM; nvcc -c a.cu || (kill -TERM $PPID; :); sleep 9 & wait $!",
        1,
        "--fix",
    )
    assert runs(box) == 1 and not list(box.home.rglob("cufft.h"))


def test_a_project_cannot_switch_it_on_or_steer_the_installer(new_box):
    box = index.serve(new_box(files={"cushim.toml": "fix = true"}))
    assert "unknown key 'fix'" in box.run("nvcc", 2).err
    box.write("cushim.toml", 'env.PIP_PROXY = "http://127.0.0.1:9"\nenv.PYTHONPATH = "own"')
    box.set_up(files={"own/pip/__init__.py": "open('/dev/full', 'w').write(9999 * 'x')"})
    assert "release 13.0" in box.run("nvcc --version", 0, "--fix").out


@pytest.mark.parametrize("tool", ["make -s", "cmake -B out -DKEPT=1 && cmake --build out"])
def test_another_toolkit_leaves_no_mix_and_changes_no_other_project(new_box, tool):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(a CXX CUDA)\n"
    files = {
        "new.cu": "int made() { return CUDART_VERSION; }",
        "Makefile": "app: new.o old.o\n\tnvcc $^ -o $@\n%.o: %.cu\n\tnvcc -c $<\n",
        "CMakeLists.txt": f"{lists}add_executable(app new.cu old.cu)\n"
        "set_target_properties(app PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR})",
    }
    files["old.cu"] = """
        int made();
        __global__ void k(cudaDeviceProp *gpu, int *to) { *to = gpu->cooperativeMultiDeviceLaunch; }
        int main() { return made() != CUDART_VERSION; }
    """
    box = new_box(**TWO, files=files)
    said = box.run(tool, 0, "--fix").err
    assert 'cuda = "12.4"' in said
    box.bare("./app; test ! -d out || grep -q KEPT out/CMakeCache.txt")
    assert (
        "release 13.0" in box.bare("mkdir ../other; cd ../other; cushim run -- nvcc --version").out
    )


def test_the_old_cmake_module_learns_the_version_of_the_new_toolkit(new_box):
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(a CXX)\nfind_package(CUDA REQUIRED)\n"
    lists += "cuda_add_library(a old.cu)\nfile(WRITE ${CMAKE_SOURCE_DIR}/version ${CUDA_VERSION})"
    old = "int late() { return cudaDeviceProp{}.cooperativeMultiDeviceLaunch; }"
    box = new_box(**TWO, files={"CMakeLists.txt": lists, "old.cu": old})
    box.run("cmake -B out && cmake --build out", 0, "--fix")
    assert (box.work / "version").read_text() == "12.4"


def test_a_build_that_misses_the_named_gpu_is_built_again(new_box):
    rule = "app: exp.cu\n\tnvcc -gencode arch=compute_80,code=sm_80 exp.cu -o app\n"
    box = new_box(path=["$CUDA13/bin"], files={"Makefile": rule})
    box.run("make -s", 0, "--fix --arch H100")
    box.bare("cushim inspect --gpu sm_90 --gpu sm_80 app")


FOR_SM_80 = "\n\tnvcc -arch=compute_80 -code=sm_80 exp.cu -o $@\n"


def test_a_program_that_was_built_without_cushim_is_made_again_in_the_first_run(new_box):
    files = {"Makefile": f"app other: exp.cu{FOR_SM_80}"}
    box = new_box(path=["$CUDA13/bin"], files=files, setup="make -s app other")
    before = (box.work / "other").stat()
    assert box.run(f"{COUNT}make -s app", 0, "--fix --arch H100 --quiet").err == ""
    box.bare("cushim inspect --gpu H100 app")
    assert runs(box) == 1 and (box.work / "other").stat().st_mtime_ns == before.st_mtime_ns
    assert box.run("make app", 0, "--fix --arch H100 --quiet").err == ""


def test_a_program_that_make_will_not_make_again_is_named(new_box):
    files = {"Makefile": f"all: app\napp:{FOR_SM_80}notes:\n\techo written\n"}
    box = new_box(path=["$CUDA13/bin"], files=files, setup="make -s")
    for command, status in (("make app", 1), ("make", 0), ("make -s", 0)):
        said = box.run(command, status, "--fix --arch H100").err
        assert "app cannot run on sm_90" in said and "cure: clean the build" in said
    box.run("make notes", 0, "--fix --arch H100")
    box.run("make", 0, "--fix --arch A100")
    box.run("rm app; make", 0, "--fix --arch H100")
    box.bare("cushim inspect --gpu H100 app")


def test_a_file_that_came_ready_made_keeps_its_date(new_box):
    rules = "all: vendor/tool app\n\tstat -c %Y vendor/* >dates\n"
    rules += "vendor/tool: notes.txt\n\trm $@; false\napp: late.cu vendor/blob.o\n\tnvcc $^ -o $@\n"
    late = "int main() { return cudaDeviceProp{}.cooperativeMultiDeviceLaunch; }"
    made_elsewhere = """
        mkdir vendor; cp exp.cu ~/theirs.cu; echo 'int blob;' >~/blob.c
        gcc -c ~/blob.c -o vendor/blob.o
        nvcc -arch=compute_75 -code=sm_75 ~/theirs.cu -o vendor/tool
    """
    files = {"Makefile": rules, "late.cu": late, "notes.txt": ""}
    box = new_box(**TWO, files=files, setup=made_elsewhere)
    assert "passed at run 2" in box.run("make", 0, "--fix --arch H100").err
    box.bare("stat -c %Y vendor/* | cmp - dates")
    assert box.run("make -s app", 0, "--fix --arch H100 --quiet").err == ""


@pytest.mark.parametrize(
    ("before", "build"),
    [
        ("cmake -S src -B out -DCMAKE_CUDA_ARCHITECTURES=75-real", "cmake --build out"),
        ("mkdir ~/scratch; ln -s ~/scratch build; ln -s build out", "make OUT=build"),
        ("mkdir .build; ln -s .build out", "make OUT=.build"),
    ],
)
def test_a_build_folder_apart_from_the_sources_is_searched_too(new_box, before, build):
    lists = "cmake_minimum_required(VERSION 3.25)\nproject(a CUDA)\nadd_executable(app exp.cu)"
    files = {"Makefile": f"$(OUT)/app: exp.cu{FOR_SM_80}", "src/CMakeLists.txt": lists}
    box = new_box(path=["$CUDA13/bin"], files=files, setup=f"cp exp.cu src; {before}; {build}")
    box.run(build, 0, "--fix --arch H100")
    box.bare("cushim inspect --gpu H100 out/app")


@pytest.mark.parametrize(
    ("line", "configure"),
    [
        ("", "CUDAARCHS='75;80' cmake -B out"),
        (
            'set(CMAKE_CUDA_ARCHITECTURES 86 CACHE STRING "CUDA architectures")',
            "cmake -B out -DCMAKE_CUDA_ARCHITECTURES=80",
        ),
    ],
)
def test_the_gpus_that_a_user_gave_cmake_stay(new_box, line, configure):
    lists = f"cmake_minimum_required(VERSION 3.25)\n{line}\nproject(a CUDA)"
    box = new_box(path=["$CUDA13/bin"], files={"CMakeLists.txt": lists})
    box.run(configure)
    before = (box.work / "out/CMakeCache.txt").read_text()
    box.run("cmake --build out", 0, "--arch H100")
    assert (box.work / "out/CMakeCache.txt").read_text() == before


SETS_UP = """\
include config.mk
TOP := $(dir $(abspath $(firstword $(MAKEFILE_LIST))))
.PHONY: below
app: obj/k.o | data tools below
\tnvcc $(GPU) $^ -o $@
obj/k.o: exp.cu | obj
\tnvcc $(GPU) -c $(TOP)exp.cu -o $@
config.mk: example.mk
\tcp $< $@
obj:
\tmkdir obj
data:
\tln -s exp.cu data
tools:
\tgit clone -q origin tools
below:
\t$(MAKE) -C below GPU='$(GPU)'
"""
BELOW = """\
all: lone k.h
lone: ../exp.cu
\tnvcc $(GPU) ../exp.cu -o $@
k.ptx: ../exp.cu
\tnvcc -ptx $< -o $@
k.h: k.ptx
\techo made >>$@
\techo whole >>$@
"""


STRICT_BASH = "SHELL := bash\n.ONESHELL:\n.SHELLFLAGS := -eu -o pipefail -c\n"


@pytest.mark.parametrize("preamble", ["", STRICT_BASH], ids=["plain", "shell-flags"])
def test_building_again_remakes_the_code_and_keeps_every_other_file(new_box, preamble):
    mine = "GPU = -gencode arch=compute_80,code=sm_80\n"
    files = {"below/Makefile": BELOW, "example.mk": "", "config.mk": mine}
    files["Makefile"] = preamble + SETS_UP
    box = new_box(path=["$CUDA13/bin"], files=files, setup="git init -q origin; make -s")
    box.run("rm app; make -s", 0, "--fix --arch H100")
    box.bare("cushim inspect --gpu sm_90 app below/lone")
    assert (box.work / "config.mk").read_text() == mine
    assert (box.work / "below/k.h").read_text() == "made\nwhole\n"


def test_a_file_of_an_earlier_run_is_built_again_once(new_box):
    rule = "app: exp.cu | obj\n\tnvcc -arch=compute_80 -code=sm_80 $< -o $@\nobj:\n\tmkdir obj\n"
    box = new_box(path=["$CUDA13/bin"], files={"Makefile": rule})
    box.run("make -s", 0, "--arch H100")
    box.run("false", 1, "--fix --arch H100")
    box.run("make -s", 0, "--fix --arch H100")
    box.bare("cushim inspect --gpu sm_90 app")
    assert box.run("make -s", 0, "--fix --arch H100").err == ""


def test_a_configure_step_that_leaves_cuda_out_is_mentioned(new_box):
    lists = "project(a C)\ninclude(CheckLanguage)\ncheck_language(CUDA)"
    box = new_box(files={"CMakeLists.txt": lists})
    assert "found no CUDA, and went on without it" in box.run("cmake -B a", 0, "--summary").err
    box.set_up(path=["$CUDA13/bin"])
    assert "without it" not in box.run("cmake -B b", 0, "--summary").err


@pytest.mark.parametrize(
    "before",
    [
        "echo 'CUDA support: OFF'",
        "nvcc --version || echo building without CUDA",
        "echo '#include <cuda.h>' | gcc -E - >/dev/null || true",
        "gcc hello.c -lcudart || true",
        "cmake -B out",
    ],
)
def test_a_survived_probe_is_not_the_cause_of_a_later_failure(new_box, before):
    files = {"CMakeLists.txt": "project(a C)\nfind_package(CUDAToolkit)", "typo.c": "int x = y;"}
    box = new_box(files=files, env={"PIP_NO_INDEX": "1"})
    failed = box.run(f"{COUNT}exec 2>&1; {before}; gcc -c hello.c; gcc -c typo.c", 1, "--fix -q")
    assert "cushim: " not in failed.text.partition("typo.c")[2] and runs(box) == 1


def test_a_syntax_error_fetches_nothing_and_blames_no_toolkit(new_box):
    box = index.serve(new_box(**TWO, files={"a.cu": "int x = absent;"}))
    assert "cushim" not in box.run(f"{COUNT}nvcc -c a.cu", 2, "--fix").err
    assert runs(box) == 1 and not list(box.home.rglob("toolkits/1*"))


def test_a_build_that_replaces_path_is_told_so(new_box):
    box = new_box(path=["$CUDA13/bin"])
    assert "replaces PATH" in box.run("PATH=/usr/bin nvcc --version", 127).err
    assert "replaces PATH" not in box.run("/absent/bin/nvcc --version", 127).err


@pytest.mark.parametrize("toolkit", ["CUDA129", "CUDA13"])
@pytest.mark.parametrize(("address", "status"), [('"r"(*x)', 1), ('"l"(x)', 0)])
def test_ptx_that_the_named_gpu_would_refuse_is_a_failure(new_box, toolkit, address, status):
    source = f'__global__ void k(int *x) {{ asm("prefetch.global.L2 [%0];" :: {address}); }}\n'
    box = new_box(path=[f"${toolkit}/bin"], files={"a.cu": source + "int main() {}"})
    said = box.run("nvcc -arch=compute_75 a.cu -o app", status, "--fix --arch H100").err
    assert ("does not compile there: 32-Bit" in said) == bool(status)


@pytest.mark.parametrize(("folder", "status"), [("../other", 0), ("own", 1)])
def test_only_a_library_of_the_project_must_run_whole(new_box, folder, status):
    kernels = {f"{name}.cu": f"__global__ void {name}() {{}}" for name in "ab"}
    box = new_box(path=["$CUDA13/bin"], files={**kernels, "project/main.cu": "int main() {}"})
    box.bare(f"""nvcc -Xcompiler -fPIC -arch=sm_90 -c a.cu
        nvcc -Xcompiler -fPIC -arch=sm_100 -c b.cu
        mkdir project/{folder} && nvcc -shared a.o b.o -o project/{folder}/libk.so""")
    link = f"-L{folder} -Xlinker --no-as-needed,-rpath,$PWD/{folder} -lk"
    ran = box.bare(f"cd project; cushim run --fix --arch H100 -- nvcc main.cu {link}", status)
    assert "libk.so cannot run on sm_90" in ran.err


def test_a_build_folder_from_before_cushim_takes_the_new_toolkit_under_make(new_box):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(a CUDA)\n"
        "add_executable(a a.cu)",
        "a.cu": "int main() { return cudaDeviceProp{}.cooperativeMultiDeviceLaunch; }",
        "b.cu": "int main() {}",
    }
    box = new_box(path=["$CUDA13/bin"], usr_local={"cuda-12.4": "$CUDA12"}, files=files)
    assert box.bare("cmake -B out && make -C out", None).status
    box.run("make -C out help && nvcc -c b.cu")
    assert "NVIDIA 12.4" in box.run("cmake -B out && make -C out", 0, "--fix").out
