"""`cushim log` and `cushim report`."""

import json

import pytest

from cushim.base.context import Context
from cushim.log import write as log


def record(day, name="g++", rule="cuda-runtime", **more):
    change = {"rule": rule, "reason": "why", "removed": ["-old"], "added": ["-new"]}
    fields = {
        **{"time": f"2026-01-{day:02}T12:00:00.000Z", "host": "a", "cwd": "/work/one"},
        **{"name": name, "tool": f"/bin/{name}", "tool_after": f"/bin/{name}"},
        **{"argv_before": ["a b", "-old"], "argv_after": ["a b", "-new"], "env": {}, "steps": []},
        **{"changes": [change], "notes": [], "probe": False, "dry_run": False},
    }
    return json.dumps({**log.record(Context({}, "/"), name, "", ()), **fields, **more}) + "\n"


@pytest.fixture
def box(new_box):
    box = new_box(env={"XDG_STATE_HOME": "$WORK/state"})
    del box.env["CUSHIM_LOG"]
    box.write("state/cushim/a.jsonl.1", record(1))
    box.write("state/cushim/a.jsonl", record(3) + record(5, probe=True))
    box.write("state/cushim/b.jsonl", record(2, "nvcc", "nvcc-arch") + record(4, cwd="/work/one2"))
    return box


def days(box, options):
    lines = box.bare(f"cushim log --json {options}").out.splitlines()
    return "".join(json.loads(line)["time"][9] for line in lines)


def test_a_call_shows_what_changed(box):
    title, change = (
        "2026-01-02T12:00:00.000Z  a  /work/one\n",
        "  nvcc-arch: why\n    - -old\n    + -new\n\n",
    )
    assert box.bare("cushim log --tool nvcc").out == f"{title}  nvcc 'a b' -old\n{change}"
    both = "  before  nvcc 'a b' [--old-]\n  after   /bin/nvcc 'a b' {+-new+}\n"
    assert box.bare("cushim log --tool nvcc --full").out == title + both + change


def test_a_long_command_is_shown_by_what_it_reads_and_makes(box):
    argv = [*(f"-DOPTION{number}" for number in range(50)), "-c", "src/k.cu", "-o", "k.o"]
    box.write("one", record(1, argv_before=argv))
    assert box.bare("cushim log one").out.splitlines()[1] == "  g++ ... src/k.cu -o k.o"


def test_records_name_their_run_and_exports_are_no_changes(new_box):
    box = new_box(env={"VIRTUAL_ENV": "$CUDA13_VENV"})
    box.bare("cushim run -- nvcc -fPIC -ptx flat.cu; cushim run -- true")
    first, call, second = box.records()
    assert first["run"] == call["run"] != second["run"] and set(first) == set(call)
    assert "CUSHIM_SHIMS" in second["env"] and not second["changes"]
    box.bare("cushim report --check --run last")
    box.bare(f"cushim report --check --run {first['run']}", status=1)
    assert box.bare("cushim log --run last --json").out == json.dumps(second) + "\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "12345"),
        ("--since 2026-01-03 --until '2026-01-04 13:00'", "34"),
        ("--since 1m", ""),
        ("--rule NVCC_ARCH", "2"),
        ("--tool g++,gcc --last 2", "45"),
        ("--folder /work/one", "1235"),
        ("state/cushim/b.jsonl", "24"),
    ],
)
def test_hosts_are_merged_and_filtered(box, options, expected):
    assert days(box, options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [("--since soon", "is no time"), ("--rule nvcc-arc", "'nvcc-arch'"), ("gone", "No such file")],
)
def test_bad_filters(box, options, message):
    assert message in box.bare(f"cushim log {options}", status=2).err


def test_torn_foreign_and_later_lines_are_skipped_with_a_warning(box):
    lines = [record(1)[:80] + record(2), "[]\n", record(3, argv_after=[1]), record(4, version=2)]
    box.write(
        "torn", "\ufeff" + "".join([*lines, "[" * 100_000 + "\n", record(5)]).replace("\n", "\r\n")
    )
    assert days(box, "torn") == "25"
    assert box.bare("cushim log torn").err.count("skipped") == 5


def test_a_long_log_streams(box):
    box.write("long", record(1) * 100_000)
    script = "ulimit -v 100000; cushim log long --full | grep -c why; cushim log long | head -1"
    assert box.bare(script).text == "100000\n2026-01-01T12:00:00.000Z  a  /work/one\n"


def test_the_report_counts_by_tool_and_rule_with_probes_apart(box):
    rows = json.loads(box.bare("cushim report --json").out)["rows"]
    assert sorted((row["tool"], row["rule"], row["probe"], row["count"]) for row in rows) == [
        ("g++", "cuda-runtime", False, 3),
        ("g++", "cuda-runtime", True, 1),
        ("nvcc", "nvcc-arch", False, 1),
    ]
    shown = box.bare("cushim report").out
    assert "Changes to build-system probes" in shown and "pass the same -arch=sm_NN" in shown


def test_check_fails_on_a_change_outside_the_allowed_list(box):
    assert "nvcc-arch" in box.bare("cushim report --check --allow cuda-runtime", status=1).err
    box.bare("cushim report --check --allow cuda-runtime,nvcc-arch")


def test_a_trace_tells_nothing_needed_from_never_called(new_box):
    box = new_box()
    assert "no shim was called" in box.bare("cushim run --trace true; cushim report").out
    shown = box.bare("cushim run --trace g++ -c hello.cpp; cushim report --check").out
    assert shown == "1 call logged, and nothing needed changing.\n"


def test_a_dry_run_fails_as_it_would_bare_and_logs_the_repair(new_box):
    box = new_box(env={"CUDA_HOME": "$CUDA12"})
    assert box.bare("cushim run --dry-run --exec clang++-19 -c exp.cu", 1) == box.bare(
        "clang++-19 -c exp.cu", 1
    )
    assert "(dry run)" in box.bare("cushim log").out and box.rules() == {"toolkit"}
