"""From words to a command, and on to what the linker is told."""

import pytest

from cushim.argv import dialects, names
from cushim.argv.linker import link_line, run_path_args, without_outputs
from cushim.argv.parse import parse
from cushim.cuda.markers import is_header_sign

DIALECTS = {
    "gcc": dialects.GNU_DIALECT,
    "nvcc": dialects.NVCC_DIALECT,
    "pgcc": dialects.PGI_DIALECT,
}


def parsed(line, **env):
    tool, *argv = line.split()
    return parse(DIALECTS[tool], argv, env)


@pytest.mark.parametrize(
    ("line", "args"),
    [
        ("gcc -Ia -I b --include-directory=c -DX=1 -o", "-I:a -I:b -I:c -D:X=1 -o:"),
        ("gcc --sysroot=/s a.o - -isystem-after d", "--sysroot:/s :a.o :- -isystem-after:d"),
        ("gcc -lineinfo -lm -Xarch_host -O2", "-lineinfo: -l:m -Xarch_host:-O2"),
        ("gcc -c -- -a.c -b.c", "-c: --: :-a.c :-b.c"),
        ("gcc CUDA_HOME=/x --odd", ":CUDA_HOME=/x --odd:"),
        ("pgcc A.O", ":A.O"),
        ("nvcc -- -c", "-: -c:"),
        ("nvcc --std c++17 --gpu-architecture=sm_80 -lib", "-std:c++17 -arch:sm_80 -lib:"),
        ("nvcc -Werror reorder -Werror demo.cu", "-Werror:reorder -Werror: :demo.cu"),
        ("pgcc CUDA_HOME=/x a=b.c -acc gpu -acc k", "CUDA_HOME:/x :a=b.c -acc:gpu -acc: :k"),
    ],
)
def test_options_and_their_values(line, args):
    assert [f"{arg.name}:{arg.value}" for arg in parsed(line).args] == args.split()


@pytest.mark.parametrize(
    ("line", "languages"),
    [
        ("gcc a.c b.cu c.ll d.o cu", ["source", "cuda", "ir", "", ""]),
        ("gcc a.c -x cuda b.c -x c++ c.cu -x none d.cu", ["source", "cuda", "source", "cuda"]),
        ("gcc a.o -x cuda b.c", ["", "cuda"]),
        ("gcc -xHost a.cu b.o", ["cuda", ""]),
        ("nvcc a.c -x c++ b.c -x cu", ["cuda", "cuda"]),
    ],
)
def test_languages(line, languages):
    command = parsed(line)
    assert [arg.language for arg in command.inputs()] == languages
    assert len(command.inputs("", "cuda")) == languages.count("") + languages.count("cuda")
    assert len(command.sources) == len(languages) - languages.count("")


def test_modes():
    modes = {
        "query": ["gcc -c", "gcc --version -E a.c"],
        "preprocess": ["gcc -c -E a.c"],
        "compile": ["gcc -c -MD a.c", "nvcc -dc a.cu"],
        "device link": ["nvcc -c -dlink a.o"],
        "link": ["gcc a.c", "gcc -lm", "gcc -Wl,a.o", "gcc -Xlinker a.o"],
    }
    for mode, lines in modes.items():
        assert [parsed(line).mode for line in lines] == [mode] * len(lines)


def test_the_last_word_wins_and_only_nvcc_splits_at_commas():
    for line, on in {
        "": False,
        "-fcuda-rdc -fno-gpu-rdc": False,
        "-fno-gpu-rdc -fgpu-rdc": True,
    }.items():
        assert parsed(f"gcc {line}").switched_on("-fgpu-rdc", "-fno-gpu-rdc") == on
    assert parsed("gcc -o a -o b").value("-o") == "b"
    assert [parsed(f"{tool} -Ia,b").values("-I") for tool in ("gcc", "nvcc")] == [
        ["a,b"],
        ["a", "b"],
    ]


def test_words_from_outside_argv(world):
    world.write("more", "-b -c")
    env = {"NVCC_PREPEND_FLAGS": "-first", "NVCC_APPEND_FLAGS": "-last"}
    assert parsed("gcc -a @more", **env).words == ("-a", "-b", "-c")
    command = parsed("nvcc -a -optf more", **env)
    assert command.words == ("-first", "-a", "-b", "-c", "-last")
    assert [span[:3] for span in command.spans] == [
        (0, 1, ()),
        (2, 4, ("-optf", "more")),
        (4, 5, ()),
    ]


@pytest.mark.parametrize(
    ("line", "field", "values"),
    [
        (
            "gcc a.o -lb -Wl,-lc,d.a,-soname,e -Xlinker -l -Xlinker f",
            "library",
            ["", "b", "c", "", "f"],
        ),
        ("nvcc -la,b -Xlinker c.a,d.a -Xcompiler -Wl,e.a", "file", ["", "", "c.a", "d.a", "e.a"]),
        ("gcc -la -Wl,--whole-archive -lb -Wl,--no-whole-archive -lc", "whole", [0, 1, 0]),
        ("gcc -la -Wl,--no-as-needed -lb -Wl,--as-needed -lc", "as_needed", [1, 0, 1]),
        ("gcc -la -Wl,-dy -lb -Wl,-Bstatic -lc -static", "static", [1, 0, 1]),
        ("gcc -Wl,--push-state,-Bstatic,-s -la -Wl,--pop-state,--pop-state -lb", "static", [1, 0]),
        ("gcc -la -Wl,-( -lb -Wl,-) -lc -Wl,--start-group -ld", "group", [0, 1, 0, 2]),
        ("gcc -fuse-ld=lld -la -Wl,-( -lb -Wl,-) -lc", "group", [1, 1, 1]),
        ("gcc -Xlinker a,b.o", "file", ["a,b.o"]),
        ("gcc -- -a.o", "file", ["-a.o"]),
        ("nvcc a.o -Xcompiler -include,b.h -Xptxas -Wl,c.a", "file", ["a.o"]),
        ("nvcc a.o -lb", "group", [1, 1]),
    ],
)
def test_the_switches_at_each_input(line, field, values):
    assert [getattr(item, field) for item in link_line(parsed(line), True).items] == values


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"strict": True, "checks_libraries": True, "shared": False, "partial": False}),
        ("-shared", {"strict": False, "checks_libraries": False}),
        ("-Wl,-shared,-z,defs", {"shared": True, "strict": True, "checks_libraries": False}),
        ("-shared -z defs", {"strict": True}),
        ("-shared -Wl,--no-undefined", {"strict": True}),
        ("-Wl,--unresolved-symbols=ignore-all", {"strict": False, "checks_libraries": False}),
        ("-Wl,--unresolved-symbols=report-all", {"strict": True}),
        ("-fuse-ld=gold", {"strict": True, "checks_libraries": False}),
        ("-Wl,--allow-shlib-undefined", {"strict": True, "checks_libraries": False}),
        ("-r", {"partial": True}),
        ("-Wl,-r,-Bstatic", {"partial": True, "static_at_end": True}),
        ("-Wl,-La -Lb -u f -Wl,-e,g", {"folders": ("b", "a"), "wanted": ("main", "f", "g")}),
        ("-Wl,-rpath-link,a", {"link_path": ("a",), "run_path": ("/x", "/y")}),
        ("-Wl,-rpath,a:b,-Rc", {"run_path": ("a", "b", "c"), "inherited_run_path": ()}),
    ],
)
def test_the_link_as_a_whole(options, expected):
    line = link_line(parsed(f"gcc a.o {options}"), False, "/x::/y")
    assert {field: getattr(line, field) for field in expected} == expected


def test_arguments_that_write_and_those_that_hold_a_run_path():
    command = parsed(
        "gcc -Wl,-Map,m,-plugin-opt=O1 -Wl,-plugin-opt=save-temps -Wl,-h,cache-dir.so,-rpath -Wl,/a"
    )
    first, second, _, last = command.args
    assert without_outputs(command) == {first: ["-plugin-opt=O1"], second: []}
    assert run_path_args(command) == {last: ["/a"]}


def test_names():
    families = {
        "gcc": "g++ gcc-12 x86_64-linux-gnu-gcc-12",
        "clang": "clang++-19.1 icpx",
        "nvcc": "nvcc",
        "pgi": "nvc++",
        "": "12 ld gcc-ar c99-gcc linux-gcc arm-none-eabi-gcc x86_64-linux-gnu-nvcc",
    }
    for family, tools in families.items():
        assert [tool for tool in tools.split() if names.family_of(tool) != family] == []
    files = ["conftest.c", "cmTC_1a", "CompilerIdCUDA", "conftests.c", "my.conftest", "a_cmTC_"]
    assert list(filter(names.is_probe_name, files)) == files[:3]


def test_header_signs(world):
    for name in ("kit/cuda_runtime.h", "conda/bin/nvcc.profile", "conda/include/x", "cuda-app/x"):
        world.write(name)
    signs = ["kit", "conda/include", "/absent/cuda/include", "/absent/CUDA"]
    others = [f"{world.root}/cuda-app", "cuda/include", "/absent/include"]
    assert list(filter(is_header_sign, [*signs, *others])) == signs
