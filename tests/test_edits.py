import shlex

import pytest

from cushim.argv.dialects import GNU_DIALECT, NVCC_DIALECT
from cushim.argv.parse import parse
from cushim.base.context import Context
from cushim.planner.apply import Clash, edited
from cushim.rules.finding import Edit

CTX = Context({"PATH": "/bin"}, "/")


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("a.cu", Edit("", add=["-A"], first=["f.o"], last=["l.a"]), "f.o a.cu -A l.a"),
        ("-x c++ a", Edit("", last=["l.a"]), "-x c++ a -x none l.a"),
        ("-c -- a.cu", Edit("", add=["-A"]), "-c -A -- a.cu"),
        ("-- -a.cu", Edit("", last=["-lx"]), "./-a.cu -lx"),
    ],
)
def test_where_new_words_go(before, edit, after):
    assert edited(CTX, parse(GNU_DIALECT, shlex.split(before), {}), [edit]) == (
        after.split(),
        {},
        [],
    )


def test_a_word_in_a_variable_is_replaced_there():
    command = parse(NVCC_DIALECT, ["a.cu"], {"NVCC_APPEND_FLAGS": '-arch native "-DA=b c"'})
    edit = Edit("", replace={command.last("-arch"): ["-arch=sm_90"]})
    env = {"NVCC_APPEND_FLAGS": '-arch=sm_90 "-DA=b c"'}
    assert edited(CTX, command, [edit]) == (["a.cu"], env, [])


def test_what_must_come_first_precedes_nvccs_variable_too():
    command = parse(NVCC_DIALECT, ["a.cu"], {"NVCC_PREPEND_FLAGS": "-Itheirs"})
    env = {"NVCC_PREPEND_FLAGS": "-Iours -Itheirs"}
    assert edited(CTX, command, [Edit("", first=["-Iours"])]) == (["a.cu"], env, [])


def test_folders_for_path_add_up():
    edits = [Edit("", path=["/a"]), Edit("", path=["/b", "/a"])]
    assert edited(CTX, parse(GNU_DIALECT, ["a.o"], {}), edits)[1] == {"PATH": "/a:/b:/bin"}


def test_two_edits_of_one_thing_clash():
    command = parse(GNU_DIALECT, ["-lx", "a.o"], {})
    for edit in (Edit("", replace={command.args[0]: ["-ly"]}), Edit("", tool="/other")):
        with pytest.raises(Clash):
            edited(CTX, command, [edit, edit])
