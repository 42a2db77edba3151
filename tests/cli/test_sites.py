"""Clusters: the real Open MPI and MPICH, SCons, and a site's own files."""

import json

import pytest

RANKS = "#include <mpi.h>\n__global__ void clear(int *out) { *out = MPI_SUCCESS; }\n"
MPI = {"openmpi": "OMPI_CXX", "mpich": "MPICH_CXX"}
SCONSTRUCT = 'Environment({}).Command("flat.ptx", "flat.cu", "nvcc -fPIC -ptx $SOURCE")'
FAULTS = """
[[fault]]
name = "no-toolkit-module"
symptom = 'Lmod has detected.*"(?P<name>\\w+)"'
cause = "the module {name} is not loaded"
cure = "run `module load cuda/12.4`"
[[fault.sample]]
output = 'Lmod has detected the following error: "cuda"'
near = ["Lmod", "make"]

[[fault]]
name = "no-kernel-image"
cure = "ask for the A100 partition"
"""


@pytest.fixture
def site(new_box):
    return new_box(env={"CUSHIM_SITE": "$WORK/site"})


@pytest.mark.parametrize("mpi", MPI)
def test_a_wrapper_that_runs_its_compiler_by_path_is_reached(new_box, mpi):
    box = new_box(
        tools={"mpicxx": f"/usr/bin/mpicxx.{mpi}"},
        path=["$CUDA13/bin"],
        env={MPI[mpi]: "/usr/bin/g++"},
        setup="nvcc -arch=sm_90 -dc caller.cu callee.cu",
    )
    box.shimmed("mpicxx main.cpp caller.o callee.o -o app", 1)
    box.run("mpicxx main.cpp caller.o callee.o -o app")
    assert "device-link" in box.rules()


@pytest.mark.parametrize("mpi", MPI)
def test_adapt_swaps_the_compiler_behind_the_wrapper(new_box, mpi):
    tools = {"mpicxx": f"/usr/bin/mpicxx.{mpi}"}
    box = new_box(tools=tools, path=["$CUDA12/bin"], env={MPI[mpi]: "$GCC15/bin/g++"})
    box.write("ranks.cu", RANKS)
    assert "--adapt" in box.run("nvcc -ccbin mpicxx -c ranks.cu", 1).err
    box.run("nvcc -ccbin mpicxx -c ranks.cu", 0, "--adapt")
    assert "-ccbin mpicxx" in box.run("nvcc -ccbin g++ -c ranks.cu", 1).err


def test_scons_replaces_path(new_box):
    box = new_box(path=["$CUDA13/bin"], files={"SConstruct": SCONSTRUCT.format("")})
    said = box.run("scons -Q", 2, "--arch sm_90").err
    assert "--adapt" in said and "Environment(ENV=os.environ)" in said
    box.run("scons -Q; grep 'target sm_90' flat.ptx; scons -c", 0, "--arch sm_90 --adapt")
    passed_on = SCONSTRUCT.format("ENV=os.environ")
    box.write("SConstruct", f"import os\n{passed_on}")
    box.run("scons -Q; grep 'target sm_86' flat.ptx", 0, "--arch sm_86")


def test_a_site_names_toolkits_and_a_host_compiler(site):
    site.bare("mkdir apps; ln -s $CUDA13 apps/cuda-13.0")
    text = 'search = ["$WORK/apps"]\nhost_compiler = "$GCC14/bin/g++"\nof_a_later_cushim = 1'
    site.write("site/site.toml", site.expand(text))
    assert "__GNUC__ 14" in site.run("nvcc -E -Xcompiler -dM flat.cu").out
    assert "__GNUC__ 12" in site.run("nvcc -ccbin g++-12 -E -Xcompiler -dM flat.cu").out
    settings = json.loads(site.bare("cushim config --json").out)["settings"]
    assert settings["search"]["origin"].endswith("site/site.toml")


def test_a_project_cannot_set_what_is_the_sites(site):
    site.write("cushim.toml", "downloads = true")
    assert "only the site's own files take 'downloads'" in site.run("true", 2).err


def test_a_site_adds_and_rewords_diagnoses(site):
    site.write("site/diagnoses.d/ours.toml", "\ufeff" + FAULTS.replace("\n", "\r\n"))
    assert "2 diagnoses in 1 files are valid" in site.bare("cushim diagnoses --check").out
    said = site.run("echo 'Lmod has detected the following error: \"cuda\"'; exit 1", 1).err
    assert "the module cuda is not loaded" in said and "module load cuda/12.4" in said
    log = b"CUDA error: no kernel image is available for execution on the device"
    assert "A100 partition" in site.bare("cushim diagnose", stdin=log).out


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("symptom =", "symptoms =", 2, "the nearest valid one is 'symptom'"),
        ("(?P<name>", "((?P<name>", 2, "no regular expression"),
        ("'Lmod has detected.*", "'|", 2, "matches every output"),
        ('cause = "the', '# "', 2, "needs a symptom, a cause and a cure"),
        ("[[fault.sample]]", "[[", 2, "not valid TOML"),
        ("output = 'Lmod has", "output = 'Lmod had", 1, "a sample gets []"),
        ('["Lmod", "make"]', '["following", "next"]', 1, "it is also found"),
    ],
)
def test_a_faulty_file_is_named_by_the_check_and_stops_no_build(site, old, new, status, message):
    site.write("site/diagnoses.d/ours.toml", FAULTS.replace(old, new, 1))
    assert message in site.bare("cushim diagnoses --check", status).err
    assert "cushim install" in site.run("nvcc", 127).err
