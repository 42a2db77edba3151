"""The planner and the proof, with rules made for the purpose. A stand-in plays the trial."""

import pytest

from cushim.planner.plan import plan
from cushim.rules import registry
from cushim.rules.finding import Edit, Step, change, explain, note
from cushim.rules.rule import (
    ADAPT,
    ALWAYS,
    ALWAYS_FAILS,
    HEADER_IS_MISSING,
    LIBRARY_IS_MISSING,
    LINK_FAILS,
    NARROW,
    NO_TRIAL,
    Rule,
)
from cushim.settings.load import OFFER_NVCC
from cushim.settings.values import InvalidSetting

PASSES, SHOWS, UNCLEAR = (0, ""), (1, "undefined reference to `cudaFree'"), (1, "disk full")
OTHER = (1, "undefined reference to `other'")
FIX, WHY = change("reason", "-fix"), explain("why")


def rule(found, phase=0, proof=NO_TRIAL, when=ALWAYS, name="rule"):
    def find(call):
        return [found(call) if callable(found) else found]

    return Rule(name, find, phase, proof, when, "cause", "fix", "cudaFree")


def replacing(*words):
    return lambda call: Edit("reason", replace={call.command.args[-1]: words})


def kinds(made):
    return [one.kind for one in made.notes]


def trials(world):
    return [argv[1:] for argv in world.ran if "-###" not in argv]


@pytest.fixture
def planned(world, monkeypatch):
    def run(*rules, line="gcc a.o", trial=PASSES, **settings):
        monkeypatch.setattr(
            registry, "applicable", lambda _, phase: [one for one in rules if one.phase == phase]
        )
        world.elf("a.o", "main")
        world.tool(f"bin/{line.split()[0]}", lambda _: trial)
        return plan(world.call(line, **settings))

    return run


def test_a_later_phase_sees_the_earlier_edits(planned):
    made = planned(rule(replacing("-better"), 1), rule(FIX))
    assert made.call.argv == ("a.o", "-better")
    assert [one[2:4] for one in made.changes] == [([], ["-fix"]), (["-fix"], ["-better"])]


def test_an_edit_may_change_the_tool_and_the_environment(planned):
    made = planned(rule(FIX), rule(Edit("reason", tool="/other", env={"A": "1"})), rule(FIX, 1))
    assert (made.call.tool, made.call.ctx.get("A")) == ("/other", "1")


def test_a_clash_runs_the_command_as_typed(planned):
    earlier = rule(FIX), rule(Edit("reason"), name=OFFER_NVCC)
    made = planned(*earlier, rule(replacing("-a"), 1), rule(replacing("-b"), 1))
    assert (made.call.argv, kinds(made)) == (("a.o",), ["note"])
    assert [one.rule for one in made.changes] == [OFFER_NVCC]


def test_only_the_first_explanation_is_printed_and_it_holds_back_no_repair(planned):
    made = planned(rule(note("doubt")), rule(WHY), rule(FIX), rule(WHY, 1), rule(FIX, 2))
    assert kinds(made) == ["note", "explanation", "note"]
    assert made.call.argv == ("a.o", "-fix", "-fix")
    assert kinds(planned(rule(WHY), line="gcc -### a.o")) == ["note"]


def test_a_step_runs_once_and_its_failure_undoes_the_plan(planned, world):
    runs = []
    edit = change("reason", "-fix", steps=[Step("count", lambda: runs.append(1))])
    assert len(planned(rule(edit), rule(edit, 1)).steps) == len(runs) == 1
    failing = change("reason", steps=[Step("read", (world.root / "absent").read_text)])
    made = planned(rule(FIX), rule(failing, 1))
    assert (made.call.argv, made.changes) == (("a.o",), ())
    assert made.notes[0].text.startswith("could not read")


@pytest.mark.parametrize(("line", "kind"), [("gcc -c a.c", "note"), ("nvcc -c a.cu", "refusal")])
def test_an_invalid_setting_stops_only_device_code(planned, line, kind):
    def refuse(_):
        raise InvalidSetting("bad")

    made = planned(rule(FIX), rule(refuse, 1), line=line)
    assert (kinds(made), made.changes) == ([kind], ())


@pytest.mark.parametrize(
    ("when", "settings", "acts"),
    [
        (ALWAYS, {"rules": {"rule": False}}, False),
        (ADAPT, {"narrow": True}, False),
        (ADAPT, {"adapt": True}, True),
        (ADAPT, {"rules": {"rule": True}}, True),
        (NARROW, {"adapt": True}, False),
        (NARROW, {"narrow": True}, True),
    ],
)
def test_switches(planned, when, settings, acts):
    assert bool(planned(rule(FIX, when=when), **settings).changes) == acts


def test_a_distrusted_config_is_noted_only_beside_something_else(planned):
    for rules, notes in (([], 0), ([rule(FIX)], 1), ([rule(WHY)], 2)):
        assert len(planned(*rules, ignored=("/config is ignored",)).notes) == notes


@pytest.mark.parametrize(
    ("tool", "trial", "repaired", "said"),
    [
        ("gcc", PASSES, False, []),
        ("gcc", SHOWS, True, ["explanation"]),
        ("gcc", UNCLEAR, True, ["note"]),
        ("gcc", OTHER, False, []),
        ("pgcc", OTHER, True, ["note"]),
        ("pgcc", PASSES, False, []),
    ],
)
def test_the_trial_settles_a_finding(planned, world, tool, trial, repaired, said):
    rules = rule(WHY, proof=LINK_FAILS), rule(FIX, proof=LINK_FAILS)
    made = planned(*rules, line=f"{tool} a.o", trial=trial)
    assert (bool(made.changes), kinds(made), len(trials(world))) == (repaired, said, 1)


@pytest.mark.parametrize(
    ("first", "second", "line", "tried"),
    [
        (rule(FIX, proof=ALWAYS_FAILS), rule(FIX, 1, LINK_FAILS), "gcc a.c", False),
        (rule(FIX, proof=ALWAYS_FAILS), rule(FIX, 1, LINK_FAILS), "gcc a.o", True),
        (rule(FIX, proof=ALWAYS_FAILS), rule(WHY, 1, LINK_FAILS), "gcc a.c", True),
        (rule(FIX, proof=ALWAYS_FAILS), rule(FIX, 1, LIBRARY_IS_MISSING), "gcc a.c", True),
        (rule(WHY, proof=ALWAYS_FAILS), rule(FIX, 1, LINK_FAILS), "gcc a.c", True),
        (rule(FIX), rule(FIX, 1, LINK_FAILS), "gcc a.c", True),
        (rule(FIX), rule(note("doubt"), 1, LINK_FAILS), "gcc a.c", False),
    ],
)
def test_a_doomed_compile_gets_no_costly_trial(planned, world, first, second, line, tried):
    made = planned(first, second, line=line)
    assert (len(trials(world)), len(made.changes) + len(made.notes)) == (tried, 2 - tried)


def test_a_failure_that_was_shown_is_not_sought_again(planned, world):
    made = planned(rule(FIX, 0, LINK_FAILS), rule(FIX, 1, LINK_FAILS), trial=SHOWS)
    assert (len(made.changes), len(trials(world))) == (2, 1)


@pytest.mark.parametrize(
    ("proof", "inputs", "words"),
    [
        (LINK_FAILS, "a.c", "a.c -lm"),
        (LIBRARY_IS_MISSING, "a.c", "-lm"),
        (HEADER_IS_MISSING, "a.c", "-M a.c"),
        (LINK_FAILS, "-shared a.o", "-shared a.o -lm"),
        (LINK_FAILS, "-shared module.o", "-Wl,--no-undefined -shared module.o -lm"),
    ],
)
def test_each_proof_has_its_own_trial(planned, world, proof, inputs, words):
    world.elf("module.o", "PyInit_m")
    planned(rule(FIX, proof=proof), line=f"gcc {inputs} -lm -o out")
    (tried,) = trials(world)
    assert [word for word in tried if word != "-o" and "scratch" not in word] == words.split()
