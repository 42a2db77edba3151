import json
import os
import re

from cushim.log import write as log
from cushim.rules.pgi_options import pgi_spelling
from support.rig import FAST, LINK, REPAIRED


def test_a_record_has_what_the_manual_says_and_no_environment(rig):
    rig.call([*REPAIRED, "-DX=\udcff\n"], env={"TOKEN": "a-secret"})
    [record] = rig.records()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record.pop("time"))
    assert record == {
        "version": 1,
        "host": os.uname().nodename,
        "cwd": str(rig.work),
        "name": "nvc++",
        "tool": str(rig.tools / "nvc++"),
        "tool_after": str(rig.tools / "nvc++"),
        "argv_before": ["-Mcuda", "-c", "a.cpp", "-DX=\udcff\n"],
        "argv_after": ["-cuda", "-c", "a.cpp", "-DX=\udcff\n"],
        "env": {},
        "steps": [],
        "changes": [
            {
                "rule": "pgi-spelling",
                "reason": "this release rejects -Mcuda",
                "removed": ["-Mcuda"],
                "added": ["-cuda"],
                "fix": pgi_spelling.lasting_fix,
            }
        ],
        "notes": [],
        "probe": False,
        "dry_run": False,
    }
    assert rig.log.read_bytes().isascii()


def test_the_default_log_is_private_and_per_host(rig):
    rig.call(REPAIRED, env={"CUSHIM_LOG": None, "XDG_STATE_HOME": str(rig.base / "state")})
    path = rig.base / f"state/cushim/{os.uname().nodename}.jsonl"
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_unchanged_calls_are_logged_only_when_traced(rig):
    for trace in ("0", "1"):
        for argv in (FAST, LINK):
            rig.call(argv, env={"CUSHIM_TRACE": trace})
    assert [record["argv_after"] for record in rig.records()] == [FAST[1:], LINK[1:]]


def test_a_log_that_is_a_pipe_with_no_reader_does_not_hang(rig):
    os.mkfifo(rig.log)
    seen = rig.call(REPAIRED)
    assert seen["argv"][1] == "-cuda" and seen["err"].count("cannot write the log") == 1


def test_only_the_default_log_rotates(ctx, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "ROTATE_BYTES", 20)
    for number in range(31):
        log.append(ctx, "", {"n": 100 + number})
        log.append(ctx, "named", log.record(ctx, "gcc", "gcc", ()))
    files = sorted((tmp_path / "own-home/.local/state/cushim").iterdir(), reverse=True)
    kept = [json.loads(line)["n"] for file in files for line in file.read_text().splitlines()]
    assert (len(files), kept) == (5, list(range(122, 131)))
    assert len((tmp_path / "named").read_text().splitlines()) == 31
