"""What an install would fetch, and what it says of a failure."""

import os

import pytest

from cushim.install import components, errors, host_compiler, packages, release
from cushim.install.errors import InstallError, NotInIndex
from cushim.install.plan import plan_install
from cushim.install.sources.installer import progress_line
from cushim.install.words import release_and_parts
from cushim.machine.gpu import TargetMachine
from cushim.settings.rewrite import with_lines
from cushim.settings.values import InvalidSetting


def planned(world, words="", **settings):
    return plan_install(world.ctx, world.settings(**settings), *release_and_parts(words.split()))


@pytest.mark.parametrize(
    ("words", "settings", "version", "bounds"),
    [
        ("", {}, (13, 0), {}),
        ("13.0.1", {}, (13, 0, 1), {}),
        ("cufft", {}, (13, 0), {"cufft": "", "nvjitlink": ""}),
        ("cudnn", {"arch": ("sm_70",)}, (12, 0), {"cudnn": "<9.11", "cublas": "", "nvrtc": ""}),
        ("12.9 cudnn", {"arch": ("sm_75",)}, (12, 9), {"cudnn": "", "cublas": "", "nvrtc": ""}),
        ("", {"cuda": (12, 9, 1), "components": ("nccl==2.27",)}, (12, 9, 1), {"nccl": "==2.27.*"}),
        ("13.2", {"cuda": (12, 9), "components": ("nccl",)}, (13, 2), {}),
    ],
)
def test_what_is_fetched(world, words, settings, version, bounds):
    plan = planned(world, words, **settings)
    assert (plan.version, plan.components, plan.lacks_toolkit) == (version, bounds, True)


def test_a_stated_release_that_is_here_is_not_fetched(world):
    world.toolkit("12.4")
    assert planned(world, cuda=(12, 4)).fetches == {}
    assert list(planned(world, cuda=(12, 4), components=("nccl",)).fetches) == ["nccl"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("11.8 gcc", "Toolkit Archive"),
        ("2 gcc", "too old"),
        ("14", "knows no CUDA 14"),
        ("nvcc==13.0.88", "the toolkit's version"),
        ("nccl==new", "write the version"),
        ("12.4 13.0", "one release"),
        ("12.9 tileiras", "no package of CUDA 12.9 holds tileiras"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(world, words, message):
    with pytest.raises(InstallError, match=message):
        planned(world, words)


def test_a_jetson_gets_no_build_for_servers(world, monkeypatch):
    assert planned(world, "12.6", arch=("sm_87",)).fetches
    monkeypatch.setattr(release, "MACHINE", "aarch64")
    assert planned(world, "12.6", arch=("sm_90",)).fetches
    with pytest.raises(InstallError, match="JetPack"):
        planned(world, "12.6", arch=("sm_87",))


def test_an_absent_release_gives_way_only_to_one_that_runs_there():
    others = release.next_best((12, 9), TargetMachine(("sm_120",), (12, 9)))
    assert others == ((12, 8),)
    assert release.next_best((12, 1), TargetMachine((), (12, 1)))[:2] == ((12, 0), (12, 2))


@pytest.mark.parametrize(("revision", "limit", "gcc"), [(30, 15, 12), (34, 13, 13), (25, 15, 9)])
def test_gcc_suits_the_toolkit_and_the_systems_libstdcxx(world, monkeypatch, revision, limit, gcc):
    library = world.write(f"lib/libstdc++.so.6.0.{revision}")
    os.symlink(library, world.root / "lib/libstdc++.so.6")
    monkeypatch.setattr(host_compiler, "LOADER_FOLDERS", [f"{world.root}/lib"])
    assert host_compiler.suitable(limit) == gcc


def test_nvjitlink_is_of_the_same_update(world):
    needs = "Requires-Dist: nvidia-nvjitlink<14,>=13.0.88; extra == 'all'"
    world.write("notes/cuda_toolkit-13.0.2.dist-info/METADATA", f"Version: 13.0.2\n{needs}")
    update = packages.update_of(None, (13, 0), [f"{world.root}/notes"])
    assert update.wheels == {"nvidia-nvjitlink": "==13.0.88.*"}


def test_a_library_gets_the_name_that_a_linker_seeks(world):
    (world.root / "into/.receipts").mkdir(parents=True)
    files = {"lib/libcufft.so.12": world.write("draft/libcufft.so.12")}
    components._put(f"{world.root}/into", "cufft", {}, files)
    assert os.readlink(world.root / "into/lib/libcufft.so") == "libcufft.so.12"


NONE = "ERROR: Could not find a version (from versions: none)\n"


@pytest.mark.parametrize(
    ("output", "says", "is_absent"),
    [
        (NONE + "Could not fetch URL https://a/: 403 Client Error: Forbidden", "refused", False),
        (NONE + "Could not fetch URL https://a/: 429 Client Error: Too Many", "rate", False),
        (NONE + "ResponseError('too many 503 error responses')", "has a fault", False),
        ("User for host: EOFError: EOF when reading a line", "refused", False),
        ("THESE PACKAGES DO NOT MATCH THE HASHES", "damaged", False),
        (NONE + "Skipping link: none of the wheel's tags (a) are compatible", "glibc", True),
        (NONE + "Could not fetch URL https://a/: 404 Client Error", "no index has", True),
        ("403 Client Error\n(from versions: 13.0.1)", "does not have that release", True),
    ],
)
def test_a_failure_is_called_what_it_is(output, says, is_absent):
    error = errors.from_output("a", output)
    assert says in str(error) and isinstance(error, NotInIndex) == is_absent


def test_no_token_is_repeated():
    said = str(errors.from_output("a", "error: odd reply of https://me:secret@host/t/secret/a.whl"))
    assert "https://host/" in said and "secret" not in said


def test_progress_shows_the_share_and_the_rate():
    assert progress_line(50, 100, 10) == f"  [{'#' * 12:24}] 50 of about 100 MB, 5.0 MB/s"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'cuda = "13.0"\n'),
        (
            "# Mine.\nCUDA = '12'  # Why.\narch = 90\n",
            '# Mine.\nCUDA = "13.0"  # Why.\narch = 90\n',
        ),
        (
            "arch = 90\r\n\r\n[env]\r\ncuda = 'a'\r\n",
            "arch = 90\r\ncuda = \"13.0\"\r\n\r\n[env]\r\ncuda = 'a'\r\n",
        ),
        ("cuda = [\n  '#',  # Why.\n]\n", '# Why.\ncuda = "13.0"\n'),
        ("arch = 90", 'arch = 90\ncuda = "13.0"\n'),
    ],
)
def test_saving_keeps_the_rest_of_the_file(before, after):
    assert with_lines("cushim.toml", before, ['cuda = "13.0"']) == after


def test_a_file_that_would_be_spoilt_is_left():
    with pytest.raises(InvalidSetting, match="cannot be edited safely"):
        with_lines("cushim.toml", 'log = """\ncuda = 1\n"""\n', ['cuda = "13.0"'])
