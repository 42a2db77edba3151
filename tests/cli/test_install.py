"""`cushim install`, with the real pip and mock wheels. tests/cases/install fetches real ones."""

import json

import pytest

from support import index

STALLING = "import os, signal, time\nos.kill(os.getppid(), signal.SIGTERM)\ntime.sleep(60)"


@pytest.fixture
def box(new_box):
    return index.serve(new_box(setup="mkdir one two"))


def asked(box, words="", before=""):
    return json.loads(box.bare(f"{before} cushim install --json {words}").out)


def listed(box):
    installed_releases = asked(box, "--list")
    return {
        one["version"]: [part["name"] for part in one["components"]] for one in installed_releases
    }


def stored(box):
    top = box.home / ".local/share/cushim"
    files = (path for path in top.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(top)): path.read_bytes() for path in files}


def test_a_toolkit_is_fetched_once_and_is_then_this_environments(box):
    box.set_up(path=["$CUDA129/bin"])
    first, second = asked(box, "13.2"), asked(box, "13")
    assert (first["version"], first["fetched"], second["fetched"]) == ("13.2", True, False)
    assert box.run("nvcc --version; $CUDA_HOME/bin/nvcc -V").out.count("release 13.2") == 2
    assert "release 12.9" in box.bare("VIRTUAL_ENV=$WORK cushim run nvcc --version").out
    assert "chosen here" in box.bare("cushim install --list").out
    assert "will stop loading" in box.bare("cushim install --remove 13.2").out
    assert listed(box) == {} and "release 12.9" in box.run("nvcc --version").out


def test_a_projects_config_wins_over_the_choice(box):
    box.bare("cushim install")
    box.write("cushim.toml", box.expand('cuda_path = "$CUDA12"'))
    assert box.bare("cushim toolkit").out.strip() == box.expand("$CUDA12")


def test_removing_one_release_keeps_the_choices_of_another(box):
    box.bare("VIRTUAL_ENV=one cushim install 13.0; VIRTUAL_ENV=two cushim install 13.2")
    box.bare("cushim install --remove 13.0")
    assert [one["chosen"] for one in asked(box, "--list", "VIRTUAL_ENV=two")] == [True]


@pytest.mark.parametrize(
    ("machine", "words", "release", "warns"),
    [
        ("", "", "13.0", False),
        ("", "--arch V100", "12.0", False),
        ("", "--driver 535.183.01", "12.2", False),
        ("CUSHIM_DRIVER=12.7", "--arch a100", "12.6", False),
        ("", "--driver 595", "13.2", False),
        ("", "--arch 'RTX 5090' --driver 550", "12.8", True),
        ("", "13.2 --arch sm_70", "13.2", True),
        ("CUDA_HOME=$CUDA13", "--arch V100 cublas", "13.0", True),
        ("CUDA_HOME=$CUDA13", "--arch H100 cublas", "13.0", False),
        ("VIRTUAL_ENV=$CUDA13_VENV", "--driver 595", "13.0", False),
    ],
)
def test_a_dry_run_chooses_and_fetches_nothing(box, machine, words, release, warns):
    told = asked(box, f"--dry-run {words}", machine)
    assert (told["version"], bool(told["warning"])) == (release, warns)
    assert sum(told["megabytes"].values()) > 100 and not told["fetched"] and not stored(box)


def test_no_toolkit_is_offered_for_a_gpu_that_all_have_dropped(box):
    assert "sm_37 needs a release before" in box.bare("cushim install --dry-run --arch K80", 2).err


def test_pytorch_decides_before_the_driver(box):
    box.write("env/lib/python3/site-packages/torch/version.py", "cuda = '12.6'")
    assert asked(box, "--dry-run --driver 580", "VIRTUAL_ENV=$WORK/env")["version"] == "12.6"


def test_a_component_changes_no_other_file_and_brings_what_it_needs(box):
    box.bare("cushim install nvjpeg")
    before = stored(box)
    box.bare("cushim install cuSOLVER")
    assert before.items() <= stored(box).items()
    assert listed(box)["13.0"] == [
        "toolkit",
        "cublas",
        "cusolver",
        "cusparse",
        "nvjitlink",
        "nvjpeg",
    ]
    assert "cusolver would stop loading" in box.bare("cushim install --remove cublas", 2).err
    box.bare("cushim install --remove cusolver cublas cusparse nvjitlink")
    assert stored(box) == before


def test_a_component_joins_a_toolkit_that_cushim_did_not_install(box):
    box.set_up(path=["$CUDA13/bin"])
    box.write("uses.cu", "#include <cufft.h>")
    assert "`cushim install cufft`" in box.run("nvcc -E uses.cu", 1).err
    box.bare("cushim install libcufft")
    assert listed(box) == {"13.0": ["cufft", "nvjitlink"]}
    assert "/components/13.0/include/cufft.h" in box.run("nvcc -E uses.cu").out


@pytest.mark.parametrize(
    ("before", "words", "status", "message"),
    [
        ("PYTHONPATH=$WORK/stalling", "13.2", 130, ""),
        ("PYTHONPATH=$WORK/stalling", "cublas", 130, ""),
        ("rm ../index/nvidia_cusparse-*;", "cusolver", 2, "has that package"),
        (
            "PIP_NO_INDEX=0 PIP_RETRIES=0 PIP_INDEX_URL=http://127.0.0.1:9",
            "13.1",
            2,
            "cannot fetch",
        ),
        ("", "cublass", 2, "the nearest valid one is 'cublas'"),
        ("", "newest", 2, "no CUDA release"),
        ("", "11.8", 2, "too old"),
        ("", "12.7", 2, "the nearest is 12.6"),
        ("", "--remove 12", 2, "there are: 13.0"),
        ("", "--remove cufft", 2, "cufft is not installed"),
    ],
)
def test_a_failure_leaves_the_earlier_state_whole(box, before, words, status, message):
    box.set_up(files={"stalling/pip/__init__.py": "", "stalling/pip/__main__.py": STALLING})
    box.bare("cushim install nvjpeg")
    earlier = stored(box)
    failed = box.bare(f"{before} cushim install {words} || exit $?", status)
    assert message in failed.err and "Traceback" not in failed.err and stored(box) == earlier


def test_a_full_disk_is_named_and_leaves_no_litter(box):
    small = "mkdir disk; mount -t tmpfs -o size=120k none disk; export XDG_DATA_HOME=$WORK/disk"
    failed = box.bare(f"{small}; cushim install || find disk -type f -size +0")
    assert "the disk is full" in failed.err and failed.out == ""


@pytest.mark.parametrize(
    "setting", ["USER=1", "REQUIRE_VIRTUALENV=1", "PREFIX=/x", "NO_BINARY=:all:"]
)
def test_an_odd_setting_of_pips_does_no_harm(box, setting):
    assert asked(box, before=f"PIP_{setting}")["fetched"]


def test_two_at_once(box):
    box.bare("cushim install 13.0 cufft & cushim install 13.0 nvjpeg cufft; wait $!")
    assert listed(box) == {"13.0": ["toolkit", "cufft", "nvjitlink", "nvjpeg"]}


def test_a_site_shares_its_toolkits_and_forbids_downloads(box):
    box.env["CUSHIM_SITE"] = f"{box.work}/site"
    box.bare("HOME=$WORK/one cushim install --shared 13.2 nvjpeg")
    box.write("site/site.toml", "downloads = false")
    box.mounts = "mount --bind -o ro $WORK/site $WORK/site"
    assert "release 13.2" in box.run("nvcc --version").out
    assert not asked(box, "13.2 nvjpeg")["fetched"]
    refusal = box.bare("cushim install cufft", 2).err
    assert "site.toml forbids downloads" in refusal and "Downloading" not in refusal


def test_an_update_that_the_index_has_only_in_part_is_passed_over(box):
    index.publish(box, "13.0", update=2)
    box.bare("rm ../index/nvidia_nvvm-13.0.2-*; cushim install")
    assert "toolkit  13.0.1" in box.bare("cushim install --list").out
