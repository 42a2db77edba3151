"""Every case of tests/cases, on real compilers: first bare, then with the shims."""

import json
import os
import re

import pytest

from cushim.rules import registry
from support.cases import CASES

WORKING = ("untouched", "unharmed")


def named(*expectations):
    return [name for name, case in CASES.items() if case["expect"] in expectations]


def build(box, case, status=0):
    script, flags = f"exec 2>&1\n{case['build']}", case.get("cushim_run")
    if not flags:
        return box.shimmed(script, status)
    return box.run(script, status, "2>&1" if flags is True else f"2>&1 {flags}")


def steady(output):
    """Without hashes, times, and the compiler's path as CMake prints it."""
    varying = r"-cuid=\w+|\(\d+\.\ds\)|working \w+ compiler: \S+"
    return re.sub(varying, "", output)


def fails_bare(box, case):
    """The fault is real, and `cushim diagnose` names it from this very output."""
    with box.undone():
        bare = box.bare(f"exec 2>&1\n{case['build']}\n{case.get('check', '')}", status=None)
        assert bare.status and re.search(case["symptom"], bare.out), bare.out[-3000:]
        # With no rule, the diagnosis is what the case itself tests.
        if case.get("diagnosis", case["rules"]):
            shown = box.bare("cushim diagnose --json", None, stdin=os.fsencode(bare.out)).out
            found = {fault["name"] for fault in json.loads(shown)}
            assert found & {*case["rules"], case.get("diagnosis")}, (found, bare.out[-3000:])


@pytest.mark.parametrize("name", named("repaired"))
def test_repaired(name, new_box, keep):
    case = CASES[name]
    box = new_box(**case)
    fails_bare(box, case)
    assert "cushim:" not in build(box, case).out
    box.bare(case.get("check", ""))
    assert box.rules() == set(case["rules"])
    assert box.rules("note") >= set(case.get("notes", ()))
    if "gpu" in case:
        keep(box.work / case["gpu"], name)


@pytest.mark.parametrize("name", named("explained"))
def test_explained(name, new_box):
    case = CASES[name]
    box = new_box(**case)
    fails_bare(box, case)
    shimmed = build(box, case, status=None)
    ours = re.findall(r"^cushim: .*(?:\n  .*)*", shimmed.out, re.MULTILINE)
    assert shimmed.status and re.search(case["says"], "\n".join(ours)), shimmed.out
    assert len(ours) == 1 or case.get("cushim_run"), shimmed.out
    notes = (note for record in box.records() for note in record["notes"])
    assert {note["rule"] for note in notes if note["kind"] == "explanation"} == set(case["rules"])


@pytest.mark.parametrize("name", named(*WORKING))
def test_working_build_is_not_harmed(name, new_box, keep):
    case = CASES[name]
    box = new_box(**case)
    with box.undone():
        before = box.bare(f"exec 2>&1\n{case['build']}").out
        box.bare(case.get("check", ""))
    assert steady(build(box, case).out) == steady(before)
    box.bare(case.get("check", ""))
    assert box.rules() == set(case.get("rules", ()) if case["expect"] == "unharmed" else ())
    assert box.rules("note") >= set(case.get("notes", ()))
    if "gpu" in case:
        keep(box.work / case["gpu"], name)


@pytest.mark.parametrize("name", named("passes"))
def test_a_session_with_cushim(name, new_box, keep):
    case = CASES[name]
    box = new_box(**case)
    box.bare(f"exec 2>&1; set -x\n(\n{case['build']}\n)\n{case.get('check', '')}")
    assert box.rules("note") >= {*case.get("rules", ()), *case.get("notes", ())}
    if "gpu" in case:
        keep(box.work / case["gpu"], name)


def test_every_rule_has_a_case():
    shown = {
        rule for case in CASES.values() for key in ("rules", "notes") for rule in case.get(key, ())
    }
    # No real PGI compiler can be had: tests/rules/test_pgi.py holds what is known of them.
    shown |= {"mixed-toolkits", "bundled-cub", "answer-gpu"}  # Tests of their own show these.
    assert {name for name in registry.names() if not name.startswith("pgi-")} <= shown
