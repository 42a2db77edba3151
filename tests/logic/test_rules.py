"""When nvcc's options are respelt for clang, and when a link gets a run path."""

import pytest

from cushim.call.job import link_if_any
from cushim.planner.apply import edited
from cushim.rules import run_paths
from cushim.rules.clang_options import nvcc_options

PTX = "--cuda-include-ptx=all"
VIEW = "home/.local/share/cushim/view"
SITE = "site/nvidia/cublas/lib"
LIBRARY = "libcublas.so.99"  # No machine's loader knows this one.


def after(world, rule, line):
    """The arguments as the rule leaves them, or None if it finds nothing."""
    call = world.call(line)
    edits = list(rule.find(call))
    argv = edited(call.ctx, call.command, edits)[0]
    return " ".join(argv).replace(str(world.root), "~") if edits else None


@pytest.mark.parametrize(
    ("options", "in_compile", "in_link"),
    [
        ("-arch sm_80", f"--offload-arch=sm_80 {PTX}", ""),
        ("-arch=native", "--offload-arch=native", ""),
        ("-arch=compute_70 -code=sm_80", "--offload-arch=sm_80", ""),
        ("-gencode arch=compute_70,code=sm_80", "--offload-arch=sm_80", ""),
        ("-gencode arch=compute_80,code=[sm_80,compute_80]", f"--offload-arch=sm_80 {PTX}", ""),
        ("-arch=all -restrict", "-arch=all", ""),
        ("-Xcompiler -fPIC,-O2", "-fPIC -Xarch_host -O2", "-fPIC -O2"),
        ("-Xptxas -v -maxrregcount=8", "-Xcuda-ptxas -v -Xcuda-ptxas -maxrregcount=8", ""),
        ("--linker-options -s", "-Xlinker -s", "-Xlinker -s"),
        ("-rdc=true -ftz=false", "-fgpu-rdc", ""),
        ("-dc", "-fgpu-rdc -c", "-c"),
        ("-rdc=maybe -ccbin g++", "-rdc=maybe", "-rdc=maybe"),
    ],
)
def test_respelling(world, options, in_compile, in_link):
    world.tool("bin/clang++", lambda _: (1, "clang: error: unknown argument"))
    for file, words in (("a.cu", in_compile), ("a.o", in_link)):
        assert after(world, nvcc_options, f"clang++ {file} {options}") == f"{file} {words}".strip()


@pytest.mark.parametrize(
    ("words", "respelt"),
    [
        ("a.cu -Werror -arch sm_80", True),
        ("a.cu -arch sm_80", False),
        ("a.cu -Werror -arch all", False),
        ("conftest.cu -Werror -arch sm_80", False),
        ("CompilerIdCUDA/CMakeCUDACompilerId.cu -Werror -arch sm_80", True),
    ],
)
def test_only_what_clang_rejects_is_respelt_and_not_in_a_probe(world, words, respelt):
    world.tool("bin/clang++", lambda words: (0, "error: " if "-Werror" in words else "warning: "))
    assert bool(after(world, nvcc_options, f"clang++ {words}")) == respelt


@pytest.fixture
def libraries(world):
    """cuBLAS in `real`, in a wheel, and through links in a folder of cushim's."""
    world.elf("a.o", "main -cublasCreate")
    world.elf("module.o", "PyInit_m -cublasCreate")
    (world.root / VIEW).mkdir(parents=True)
    (world.root / "cushim-fork").symlink_to(world.root / "real")
    for folder in ("real", SITE):
        world.elf(f"{folder}/{LIBRARY}", "cublasCreate", shared=True)
    world.elf("real/libcuda.so", "cuInit", shared=True)
    for name in ("libcudart_static.a", "libz.so"):
        (world.root / VIEW / name).symlink_to(world.write(f"elsewhere/{name}"))
    for name in ("real/libcublas.so", f"{VIEW}/libcublas.so", f"{VIEW}/{LIBRARY}"):
        (world.root / name).symlink_to(world.root / "real" / LIBRARY)


@pytest.mark.usefixtures("libraries")
@pytest.mark.parametrize(
    ("words", "env", "always", "adapted"),
    [
        (f"-L~/{VIEW} -lcublas", {}, "~/real", None),
        (f"-L~/{VIEW} -lcublas", {"LD_LIBRARY_PATH": "~/real"}, None, None),
        (f"-L~/{VIEW} -lcublas", {"LD_RUN_PATH": "/mine"}, "/mine:~/real", None),
        (f"-L~/{VIEW} -lcublas -Wl,-rpath,~/real", {}, None, None),
        (f"-L~/{VIEW} -lcublas -shared module.o", {"LD_LIBRARY_PATH": "~/real"}, "~/real", None),
        ("", {"LD_RUN_PATH": f"~/{VIEW}:/mine"}, "/mine:~/real", None),
        ("-L~/real -lcublas", {}, None, "~/real"),
        ("-L~/real -lcublas", {"LD_LIBRARY_PATH": "~/real"}, None, None),
        ("-L~/real -lcublas -Wl,-rpath,~/real", {}, None, None),
        ("-Wl,-rpath,~/cushim-fork", {}, None, None),
        ("-L~/real -lcuda", {}, None, None),
    ],
)
def test_the_run_path_that_is_added(world, words, env, always, adapted):
    world.env.update({name: text.replace("~", str(world.root)) for name, text in env.items()})
    line = f"a.o {words}".strip()
    for rule, added in ((run_paths.run_path, always), (run_paths.library_run_path, adapted)):
        assert after(world, rule, f"gcc {line}") == (added and f"{line} -Wl,-rpath,{added}")


@pytest.mark.usefixtures("libraries")
def test_a_run_path_that_cmake_padded_stays_whole_and_last(world):
    padded = f"-Wl,-rpath,~/{VIEW}:"
    changed = after(world, run_paths.run_path, f"gcc a.o {padded} -lm")
    assert changed == f"a.o -lm -Wl,-rpath,~/real {padded}"


@pytest.mark.usefixtures("libraries")
def test_a_run_path_into_cushims_folders_is_replaced_in_place(world):
    line = f"a.o -Wl,-rpath,/a:~/{VIEW}:/b -L~/{VIEW} -lcublas"
    assert after(world, run_paths.run_path, f"gcc {line}") == line.replace(VIEW, "real", 1)


@pytest.mark.usefixtures("libraries")
@pytest.mark.parametrize(
    ("words", "parent", "depths", "absolute"),
    [
        ("a.o", "make", [], True),
        ("-shared module.o -o m.so", "make", [0, 1, 2], True),
        ("-shared module.o -o build/lib.linux/pkg/m.so", "bdist_wheel", [1], False),
        ("-shared module.o -o build/lib.linux/m.so", "--inplace", [0], True),
    ],
)
def test_a_module_finds_a_wheel_from_where_it_is(
    world, monkeypatch, words, parent, depths, absolute
):
    monkeypatch.setattr(run_paths, "ancestors", lambda: [["python", parent]])
    call, folder = world.call(f"gcc {words}"), f"{world.root}/{SITE}"
    link = link_if_any(call)
    folders = [f"$ORIGIN/{'../' * depth}nvidia/cublas/lib" for depth in depths]
    expected = "-Wl,-rpath," + ":".join(folders + [folder] * absolute)
    assert run_paths.run_path_words(call, link, f"{folder}/{LIBRARY}") == [expected]
    assert run_paths.run_path_words(call, link, f"{folder}/libcublas_static.a") == []


@pytest.mark.usefixtures("libraries")
@pytest.mark.parametrize(
    ("words", "toolkit", "moves"),
    [
        ("a.o", f"{VIEW}/nvidia/cu13", True),
        ("-shared module.o", "kit", True),
        ("a.o", "kit", False),
        ("-shared module.o", "other/nvidia/cu13", False),
    ],
)
def test_the_same_library_in_a_wheel_of_the_users_is_preferred(world, words, toolkit, moves):
    world.torch("13.0")
    wheel = f"venv/lib/python3.9/{SITE.replace('site', 'site-packages')}"
    world.write(f"{wheel}/{LIBRARY}")
    world.write(f"{toolkit}/nvvm/libdevice/libdevice.10.bc")
    call, library = world.call(f"gcc {words}"), world.write(f"{toolkit}/lib/{LIBRARY}")
    (word,) = run_paths.run_path_words(call, link_if_any(call), library)
    assert word.endswith(wheel if moves else f"{toolkit}/lib")


@pytest.mark.usefixtures("libraries")
@pytest.mark.parametrize("kind", ["shared", "static"])
def test_the_runtime_that_nvcc_adds_counts_if_it_is_shared(world, kind):
    runtime = world.elf("real/libcudart.so", shared=True)
    call = world.call(f"nvcc a.o -L~/real -cudart {kind}")
    assert run_paths.shared_libraries(call, link_if_any(call)) == [runtime] * (kind == "shared")
