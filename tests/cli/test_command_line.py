"""Help, errors, completion and colour."""

import json
import shlex

import pytest

from cushim.cli.names import NAMES, command_named
from cushim.settings.flags import OPTIONS, Flags

# Each prints what its shell offers after LINE.
COMPLETING = {
    "bash": """eval "$(cushim completions bash)"; COMP_WORDS=(LINE)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p cushim | awk '{ print $(NF - 1) }'); printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """autoload -U compinit; compinit -u; eval "$(cushim completions zsh)"
        compadd() { print -l -- ${(P)2}; }; words=(LINE); CURRENT=$#words; $_comps[cushim]""",
    "fish": "cushim completions fish | source; complete -C 'LINE'",
}


def test_the_options_after_a_build_command_are_not_completed(box):
    assert box.bare("cushim completions --after -- run --arch sm_90 --fi").out == "--fix\n"
    assert box.bare("cushim completions --after -- run make --fi").out.strip() == ""


def test_a_closed_output_is_no_error(box):
    assert box.bare("cushim clean >&-").err == ""


def test_a_name_that_the_terminal_cannot_show_is_escaped(box):
    assert "\\xe9" in box.bare("PYTHONIOENCODING=ascii cushim inspect é", 2).out


@pytest.mark.parametrize("name", NAMES)
def test_help_is_plain_and_its_examples_parse(box, name):
    shown = box.bare(f"cushim help {name}").out
    assert (
        f"Usage: cushim {name} " in shown and "Meta-switches" not in shown and ":str" not in shown
    )
    examples = shown.partition("Examples:\n")[2].partition("\n\n")[0]
    assert f"cushim {name}" in examples
    options = set(command_named(name).spellings)
    for line in examples.splitlines():
        words = line.partition(f"cushim {name}")[2].partition(" -- ")[0].replace(')"', "").split()
        assert {word for word in words if word.startswith("--")} <= options


def test_each_flag_of_run_has_its_row():
    assert set(OPTIONS) == set(Flags._fields)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("isntall", "did you mean install?"),
        ("make", "`cushim run -- make`"),
        ("--fix make", "`cushim run -- make`"),
        ("run --adopt -- true", "there is no option --adopt (did you mean --adapt?)"),
        ("run --arch", "--arch requires an argument"),
        ("run --arch sm_91 -- true", "--arch: there is no GPU sm_91"),
        ("run --arch native -- true", "--arch: `native` finds no GPU here"),
        ("run --exec --fix -- true", "--fix must watch the build"),
        ("log --last many", "--last"),
        ("run --fix=yes make", "--fix takes no value"),
        ("install --list --remove", "--list cannot go with --remove"),
        ("inspect", "it takes PATH..."),
        ("toolkit more", "it takes no arguments"),
        ("completions bsh", "'bash'"),
    ],
)
def test_a_mistake_gets_one_line(box, words, message):
    [line] = box.bare(f"cushim {words}", 2).text.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "flags", ["--arch sm_90 --adapt", "--gpu=H100 --adapt", "--adapt --arch 9.0 --"]
)
def test_a_flag_is_read_in_each_spelling(box, flags):
    assert box.bare(f"cushim run {flags} printenv CUSHIM_ARCH CUSHIM_ADAPT").out == "sm_90\n1\n"


@pytest.mark.parametrize("shell", COMPLETING)
def test_completion(box, shell):
    def offered(line):
        script = COMPLETING[shell].replace("LINE", f"cushim {line}")
        return box.bare(f"{shell} -c {shlex.quote(script)}").out.split()

    assert set(offered("ins")) == {"install", "inspect"}
    assert offered("run --ada") == ["--adapt"]
    assert offered("install cufi") == ["cufile"]
    assert offered("run --disable device-l") == ["device-link"]


def test_config_shows_where_each_setting_came_from(new_box):
    files = {"cushim.toml": 'arch = "RTX 4090"\nrules.disable = "toolkit"'}
    box = new_box(files=files, env={"CUSHIM_DRIVER": "550", "CUSHIM_ENABLE_RULES": "narrow-gpus"})
    settings = json.loads(box.bare("cushim config --json").out)["settings"]
    assert settings["arch"] == {"value": ["sm_89"], "origin": f"{box.work}/cushim.toml"}
    assert settings["driver"] == {"value": "12.4", "origin": "CUSHIM_DRIVER"}
    assert settings["rules.toolkit"] == {"value": False, "origin": f"{box.work}/cushim.toml"}
    assert settings["adapt"] == {"value": False, "origin": "default"}


def test_clean_frees_the_caches_and_a_build_goes_on(new_box):
    box = new_box(path=["$CUDA13/bin"], setup="nvcc -dc caller.cu callee.cu")
    link = "g++ main.cpp caller.o callee.o"
    freed = json.loads(box.run(f"{link}; cushim clean --json; {link}; cushim clean >&2").out)
    assert freed["bytes"] > 1000 and not list(box.home.glob(".cache/cushim/products/*"))


@pytest.mark.parametrize(
    ("before", "is_coloured"), [("", True), ("NO_COLOR=1", False), ("TERM=dumb", False)]
)
def test_colour_is_for_a_terminal(box, before, is_coloured):
    for words in ("--help", "isntall"):
        shown = box.bare(f"{before} script -qc 'cushim {words}' /dev/null").out
        assert ("\x1b[" in shown) == is_coloured
        assert "\x1b[" not in box.bare(f"cushim {words}", None).text


@pytest.mark.parametrize(
    ("words", "hint"), [("'make && ./app'", "sh -c 'make && ./app'"), ("A=1 make", "env A=1 make")]
)
def test_a_command_that_needs_a_shell_gets_a_hint(box, words, hint):
    assert f"cushim run -- {hint}" in box.bare(f"cushim run -- {words}", 127).err
