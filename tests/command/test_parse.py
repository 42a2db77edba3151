import shlex

import pytest

from cushim.argv import dialects
from cushim.argv.dialects import GNU_DIALECT, NVCC_DIALECT, PGI_DIALECT
from cushim.argv.linker import link_line
from cushim.argv.names import family_of
from cushim.argv.parse import parse
from cushim.argv.response import join_words, split_words


def parsed(dialect, text, **environ):
    return parse(dialect, shlex.split(text), environ)


@pytest.mark.parametrize(
    ("dialect", "text", "mode", "inputs"),
    [
        (GNU_DIALECT, "--version", "query", ""),
        (GNU_DIALECT, "-v -o a.cu", "query", ""),
        (GNU_DIALECT, "-E -c a.cu", "preprocess", "a.cu:cuda"),
        (GNU_DIALECT, "-MD -MF a.cu -MT b.cu -c c.c", "compile", "c.c:source"),
        (GNU_DIALECT, "-Xclang -c -include x.cu a.o", "link", "a.o:"),
        (
            GNU_DIALECT,
            "-x cuda a.txt -x none b.o -xc++ c.cu",
            "link",
            "a.txt:cuda b.o: c.cu:source",
        ),
        (GNU_DIALECT, "-xHost -c a.cu", "compile", "a.cu:cuda"),
        (GNU_DIALECT, "--unheard-of=1 -S k.ll", "compile", "k.ll:ir"),
        (GNU_DIALECT, "-c -- -odd.cu", "compile", "-odd.cu:cuda"),
        (GNU_DIALECT, "-lm", "link", ""),
        (NVCC_DIALECT, "-V", "query", ""),
        (NVCC_DIALECT, "-arch sm_90 --device-c a.cu", "compile", "a.cu:cuda"),
        (NVCC_DIALECT, "a.cpp -x cu -M", "preprocess", "a.cpp:cuda"),
        (NVCC_DIALECT, "--device-link a.o k.ptx -o b.o", "device link", "a.o: k.ptx:ptx"),
        (NVCC_DIALECT, "-Xcompiler -c -lineinfo a.cu", "link", "a.cu:cuda"),
        (NVCC_DIALECT, "-Werror all-warnings -lib a.o", "compile", "a.o:"),
        (PGI_DIALECT, "-V15.4", "query", ""),
        (PGI_DIALECT, "-acc gpu -tp px a.o", "link", "a.o:"),
        (PGI_DIALECT, "-acc gpu.o", "link", "gpu.o:"),
        (PGI_DIALECT, "-cuda -c CUDA_HOME=/x -module m a.f90", "compile", "a.f90:source"),
    ],
)
def test_mode_and_inputs(dialect, text, mode, inputs):
    command = parsed(dialect, text)
    assert command.mode == mode
    assert [f"{arg.value}:{arg.language}" for arg in command.inputs()] == inputs.split()


@pytest.mark.parametrize(
    ("dialect", "text", "name", "values"),
    [
        (GNU_DIALECT, "-La -L b --library-directory=c", "-L", "a b c"),
        (
            GNU_DIALECT,
            "--cuda-gpu-arch=sm_70 --offload-arch=sm_80",
            "--offload-arch",
            "sm_70 sm_80",
        ),
        (NVCC_DIALECT, "-la,b -l c --library=d", "-l", "a b c d"),
        (NVCC_DIALECT, "--gpu-architecture sm_80 -arch=sm_90", "-arch", "sm_80 sm_90"),
        (PGI_DIALECT, "-gpu=cc80 -gpu=mem:managed", "-gpu", "cc80 mem:managed"),
    ],
)
def test_every_spelling_of_an_option(dialect, text, name, values):
    assert parsed(dialect, text).values(name) == values.split()


@pytest.mark.parametrize("dialect", [GNU_DIALECT, NVCC_DIALECT, PGI_DIALECT])
def test_the_tables_use_only_canonical_names(dialect):
    traits = (*dialects.MODES, dialects.VALUE, dialects.JOINED, dialects.WRITES, dialects.STEERS)
    assert not {name for trait in traits for name in dialect.having(trait)} & set(dialect.aliases)
    assert not set(dialect.aliases.values()) & set(dialect.aliases)


def test_nested_response_files_are_read_and_not_expanded(tmp_path):
    (tmp_path / "outer").write_bytes(b"\xef\xbb\xbf-c\r\n@inner\r\n")
    (tmp_path / "inner").write_text("'my file.cu' -DA=\\\"x\\\"")
    command = parsed(GNU_DIALECT, "-O2 @outer")
    assert command.words == ("-O2", "-c", "my file.cu", '-DA="x"')
    assert command.argv == ("-O2", "@outer")


def test_nvccs_variables_surround_its_options_files(tmp_path):
    (tmp_path / "a").write_text('-optf=b "my file.cu"')
    (tmp_path / "b").write_text("-arch=sm_80")
    variables = {"NVCC_PREPEND_FLAGS": "-arch=sm_70 -dc", "NVCC_APPEND_FLAGS": "-arch sm_90"}
    command = parsed(NVCC_DIALECT, "--options-file a", **variables)
    assert command.values("-arch") == ["sm_70", "sm_80", "sm_90"]
    assert (command.mode, command.inputs()[0].value) == ("compile", "my file.cu")
    assert not parsed(GNU_DIALECT, "a.o", **variables).has("-arch")


@pytest.mark.parametrize("nvcc", [False, True])
def test_written_words_read_back(nvcc):
    words = ["", "a b", "it's", '"', "\\", "a\nb", "\t", "plain", "\udcff", "no\u00a0break"]
    assert split_words(join_words(words), nvcc) == words
    assert split_words("no\u00a0break x", nvcc) == ["no\u00a0break", "x"]


def test_linker_switches_cover_what_follows_them():
    text = "a.o -Wl,--whole-archive -lw -Wl,--no-whole-archive,-Bstatic,-\\(,-ls,b.a,-\\) -ld"
    items = link_line(parsed(GNU_DIALECT, text), as_needed=False).items
    assert [(one.file or one.library, one.whole, one.static, one.group) for one in items] == [
        ("a.o", False, False, 0),
        ("w", True, False, 0),
        ("s", False, True, 1),
        ("b.a", False, True, 1),
        ("d", False, True, 0),
    ]


@pytest.mark.parametrize(
    ("text", "strict"),
    [
        ("a.o", True),
        ("-shared a.o", False),
        ("-shared a.o -Wl,--no-undefined", True),
        ("-shared a.o -z defs", True),
        ("a.o -Xlinker --unresolved-symbols=ignore-all", False),
    ],
)
def test_whether_an_undefined_symbol_fails_the_link(text, strict):
    assert link_line(parsed(GNU_DIALECT, text), as_needed=False).strict == strict


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("gcc", "cc g++-12 gfortran x86_64-linux-gnu-g++ x86_64-conda-linux-gnu-cc"),
        ("clang", "clang++-19 clang-5.0 icpx icx"),
        ("pgi", "pgcpp pgc++ pgcc pgfortran pgf90 nvc++ nvc nvfortran"),
        ("", "gcc-ar clang-format-19 c++filt c99-gcc arm-none-eabi-gcc nvcc.profile ccache"),
    ],
)
def test_tool_names(family, names):
    assert {family_of(name) for name in names.split()} == {family}
