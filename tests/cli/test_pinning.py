"""A project that states its CUDA, with the real pip and mock wheels."""

import json

import pytest

from support import index

WHICH = "cushim toolkit --json"


@pytest.fixture
def box(new_box):
    box = index.serve(new_box(setup="mkdir one two"))
    index.publish(box, "13.0", update=2)
    return box


def versions(box, before=""):
    listed = json.loads(box.bare(f"{before} cushim install --list --json").out)
    parts = (part for release in listed for part in release["components"])
    return {name: version for part in parts for name, version in part["packages"].items()}


def test_what_is_saved_in_one_home_is_installed_in_another(box):
    box.write("one/cushim.toml", "\ufeff# Ours.\r\narch = 90\r\n")
    box.write("one/a.cu", "#include <cufft.h>")
    box.bare("cd one; cushim install 13.0 cufft nvjpeg; cushim config --save")
    saved = (box.work / "one/cushim.toml").read_bytes().decode()
    assert saved.startswith('\ufeff# Ours.\r\narch = 90\r\ncuda = "13.0.2"\r\n')
    assert "cufft==13.0.2" in saved and "nvjpeg" not in saved
    index.publish(box, "13.0", update=3)
    built = box.bare("cd one; HOME=$WORK/two cushim run --fix -- sh -c 'echo >>runs'")
    assert "passed" in built.err and "To share it" not in built.err
    assert (box.work / "one/runs").read_text() == "\n"
    first = versions(box)
    del first["nvidia-nvjpeg"]
    assert versions(box, "HOME=$WORK/two") == first


def test_exact_versions_live_side_by_side(box):
    box.bare("cushim install 13.0 nccl")
    usual = box.bare(WHICH).out
    for folder, update in (("one", 1), ("two", 2)):
        text = f'cuda = "13.0.{update}"\ncomponents = ["nccl==13.0.{3 - update}"]'
        box.write(f"{folder}/cushim.toml", text)
        box.bare(f"cd {folder}; cushim install")
    roots = [json.loads(box.bare(f"cd {name}; {WHICH}").out)["root"] for name in ("one", "two")]
    assert "/13.0.1/" in roots[0] and "/13.0/" in roots[1] and box.bare(WHICH).out == usual
    seen = 'readlink -f "$(cushim toolkit)/lib64/libnccl.so.13"'
    libraries = box.bare(f"{seen}; cd one; {seen}; cd ../two; {seen}; cd ..; {seen}").out.split()
    assert libraries[0] == libraries[3] != libraries[2] != libraries[1]
    box.bare("cushim install --remove 13.0.1; cd two; cushim install --dry-run | grep lacking")


def test_a_version_that_the_index_lacks_is_refused(box):
    assert "does not have that release" in box.bare("cushim install 13.0.7", 2).err
    assert versions(box) == {}


def test_an_absent_optional_package_is_left_out(box):
    said = box.bare("rm ../index/nvidia_nvtx-*; cushim install").err
    assert "without nvtx" in said and "nvidia-cuda-nvcc" in versions(box)


def test_an_absent_release_gives_way(box):
    assert "CUDA 13.0 is now" in box.bare("cushim install --driver 590").out


def test_a_damaged_wheel_is_called_so(box):
    for wheel in (box.base / "index").glob("nvidia_nvvm-*"):
        wheel.write_bytes(wheel.read_bytes().replace(b"nvvmnvvm", b"brokenbr", 1))
    assert "is damaged" in box.bare("cushim install", 2).err


def test_what_a_kill_left_is_mended(box):
    box.bare("cushim install cufft")
    store = box.home / ".local/share/cushim"
    (store / "toolkits/.new").mkdir()
    (store / "components/13.0/.receipts/cufft").rename(
        store / "components/13.0/.receipts/cufft.pending"
    )
    (store / "components/13.0/lib/libcufft.so.13").unlink()
    box.bare("cushim install cufft")
    assert (store / "components/13.0/lib/libcufft.so.13").exists()


def test_a_home_that_is_read_only_is_still_read(box):
    box.bare("cushim install 13.2")
    box.mounts = "mount --bind -o ro $HOME $HOME"
    assert "release 13.2" in box.run("nvcc --version").out


def test_an_install_can_be_carried_to_a_machine_with_no_network(box):
    box.bare("XDG_DATA_HOME=$PWD/carry cushim install 13.2 cufft; tar -C carry -cf cuda.tar cushim")
    box.bare("rm -r carry ../index; mkdir -p ~/.local/share; tar -C ~/.local/share -xf cuda.tar")
    assert "was already" in box.bare("cushim install 13.2 cufft").out
    assert "release 13.2" in box.run("nvcc --version").out


def test_a_download_shows_a_bar_only_on_a_terminal(box):
    assert "MB/s" in box.bare("script -qc 'cushim install 13.2' /dev/null").out
    assert "MB/s" not in box.bare("cushim install 13.0").text
