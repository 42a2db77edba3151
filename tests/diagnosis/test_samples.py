"""Every record of the catalogue against its own samples, and the outputs of silent.toml."""

import re
import textwrap
from pathlib import Path

import pytest
import tomli

from cushim.base.cure import either
from cushim.diagnosis import catalogue
from cushim.diagnosis.checks import CHECKS
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.matching import diagnose, sample_faults
from cushim.diagnosis.output.evidence import has_errors

FAULTS = catalogue.faults_in(catalogue.own_files())
SAMPLES = [{**sample, "fault": fault.name} for fault in FAULTS for sample in fault.samples]
SILENT = tomli.loads(Path(__file__).with_name("silent.toml").read_text(encoding="utf-8"))["silent"]


def each_line(template):
    return lambda text: "".join(template.format(line) + "\n" for line in text.splitlines())


def quoted_by_cmake(text):
    """Each line becomes a paragraph, which is folded unless it is indented."""
    if re.search(r"(?m)^(CMake |-- |#\d+ )", text) or ("arning" in text and not has_errors(text)):
        return text
    fold = textwrap.TextWrapper(75, break_long_words=False, break_on_hyphens=False).fill
    paragraphs = [line if line.startswith(" ") else fold(line) for line in text.splitlines()]
    body = textwrap.indent("\n\n".join(["The output was:", *paragraphs]), "  ")
    return f"CMake Error at CMakeLists.txt:3 (message):\n{body}\n"


SAVED = {
    "colours": lambda text: re.sub(r"error|warning|'\w+'", "\x1b[01;31m\x1b[K\\g<0>\x1b[m", text),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a BOM": lambda text: "\ufeff" + text,
    "GitHub": each_line("2025-03-04T05:06:07.1234567Z {}"),
    "Docker": each_line("#12 34.56 {}"),
    "Docker on GitHub": each_line("2025-03-04T05:06:07.1234567Z #12 34.56 {}"),
    "pip": each_line("      {}"),
    "CMake": quoted_by_cmake,
}


def diagnosed(output, env=()):
    return diagnose(FailedBuild.of_another_machine(output, dict(env)), FAULTS)


def answers(output, env=()):
    return [(one.name, one.cause, one.cures) for one in diagnosed(output, env)]


def label(sample):
    return sample.get("fault") or sample["why"]


def test_every_record_has_a_sample_and_a_near_miss():
    with_symptoms = {fault.name for fault in FAULTS if fault.symptom}
    assert with_symptoms == {one["fault"] for one in SAMPLES if "near" in one}
    assert {sample["origin"] for sample in (*SAMPLES, *SILENT)} == {"printed", "reported"}
    assert {fault.check for fault in FAULTS} - {""} == set(CHECKS)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_sample_gets_its_diagnosis_and_no_other_and_a_close_output_does_not(fault):
    assert list(sample_faults(fault, FAULTS)) == []


@pytest.mark.parametrize("sample", SAMPLES, ids=label)
def test_a_diagnosis_does_not_contradict_itself(sample):
    [found] = diagnosed(sample["output"], sample.get("env", ()))
    cures = either(found.cures)
    assert cures and not re.search(r"(?<!\$)\{\w+\}", found.cause + cures)
    assert "run --adapt" not in cures or found.handling in ("opt-in", "repaired")


@pytest.mark.parametrize("sample", SILENT, ids=label)
def test_silence(sample):
    assert answers(sample["output"]) == []


@pytest.mark.parametrize("sample", [*SAMPLES, *SILENT], ids=label)
def test_the_way_that_a_log_was_saved_changes_nothing(sample):
    output, env = sample["output"], sample.get("env", ())
    saved = {way: answers(save(output), env) for way, save in SAVED.items()}
    assert saved == dict.fromkeys(SAVED, answers(output, env))


def test_an_error_at_the_end_of_another_jobs_command_is_found():
    output = "g++ -O2 -c a.cpp -o a.onvcc fatal   : Unsupported gpu architecture 'compute_120'"
    assert [one.name for one in diagnosed(output)] == ["unsupported-gpu"]


def test_the_first_cause_comes_first():
    outputs = ["ptxas error : Entry function 'k' uses too much shared data", "Killed"]
    names = ["too-much-shared-memory", "out-of-memory"]
    for step in (1, -1):
        assert [one.name for one in diagnosed("\n".join(outputs[::step]))] == names[::step]


def test_many_lines_of_one_fault_are_not_left_to_a_broader_one():
    lines = (f"nvlink error : Undefined reference to '_Z1f{n}' in 'a.o'" for n in range(500))
    assert [one.name for one in diagnosed("\n".join(lines))] == ["device-symbol-undefined"]


@pytest.mark.parametrize(
    "noise",
    [
        "[{0}/9999] /opt/cuda/bin/nvcc " + "-I/src/app/include " * 90 + "-c k{0}.cu",
        'k{0}.cu(1): warning #177-D: variable "error{0}" was declared but never referenced',
        'k{0}.cu(1): error: identifier "cudaThing{0}" is undefined',
        "a.o: undefined reference to `cudaThing{0}'",
        "warning: libcudart.so.{0}, needed by liba.so, not found",
        "error{0}: " + "/a" * 1900,
        "ImportError: {0} " + "cuLinkAdd " * 300,
    ],
    ids=lambda noise: noise[:24],
)
def test_an_early_cause_is_found_in_megabytes(noise):
    lines = (noise.format(number) for number in range((6 << 20) // len(noise)))
    output = "\n".join(["nvcc fatal   : Unsupported gpu architecture 'compute_120'", *lines])
    assert diagnosed(output)[0].name == "unsupported-gpu"
