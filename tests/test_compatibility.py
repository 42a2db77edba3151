"""What earlier releases left on users' disks. tests/released holds their scripts and output."""

import json
import re
import shutil
import sys
import zlib

from cushim.base.context import Context
from cushim.base.files import short_hash
from cushim.diagnosis import catalogue
from cushim.overlay import view
from cushim.rules import registry
from cushim.settings.rule_names import RETIRED, RULE_NAMES
from cushim.toolkit.layout import toolkit_at
from support import index
from support.sandbox import PROJECT

RELEASED = PROJECT / "tests/released"
LINK = {"path": ["$CUDA12/bin"], "setup": "nvcc -arch=sm_90 -dc caller.cu callee.cu"}


def released_script(box, name, to, **values):
    """As the release filled it in."""
    values.update(python=sys.executable, home=PROJECT)
    settings = " ".join(f"cushim_{key}='{value}'" for key, value in values.items())
    text = (RELEASED / "0.2" / name).read_text()
    return box.write(to, re.sub(r"(?m)^cushim_python=''.*$", settings, text, count=1))


def test_an_earlier_shim_folder_gets_todays_scripts_at_the_same_paths(new_box):
    box, folder = new_box(**LINK), "../home/.local/share/cushim/envs/0123456789ab/bin"
    nvcc = box.expand("$CUDA12/bin/nvcc")
    shim = released_script(box, "launcher.sh", f"{folder}/nvcc", recorded=nvcc, origin="path")
    marker = released_script(box, "identity.sh", f"{folder}/.cushim")
    earlier = shim.read_text(), marker.read_text()
    box.run("true")
    assert shim.read_text() != earlier[0] and marker.read_text() != earlier[1]
    box.bare(f"{shim} -fPIC -ptx flat.cu")  # As CMake recorded it, and off PATH.
    assert box.rules() == {"nvcc-host-arguments"}


def test_remembered_choices_and_components_of_format_1_open(new_box):
    box = installed_by_the_second_release(new_box())
    chosen = {"settings": {"adapt": "1"}, "env": {"CPATH": "/more"}}
    stored = json.dumps({"version": 1, "folder": str(box.work), "chosen": chosen})
    box.write(f"../home/.local/state/cushim/projects/{short_hash(str(box.work))}.chosen", stored)
    folder = "../home/.local/share/cushim/components/13.0"
    receipt = {"packages": {"nvidia-nvjpeg": "13.0.1.86"}, "files": ["include/nvjpeg.h"]}
    box.write(f"{folder}/.receipts/nvjpeg", json.dumps(receipt))
    box.write(f"{folder}/include/nvjpeg.h", "")
    box.write("old.cu", "#include <nvjpeg.h>\nint wait() { return cudaThreadSynchronize(); }")
    assert box.run("nvcc -c old.cu; echo $CPATH").out == "/more\n"
    assert "nvjpeg==13.0.1.86" in box.bare("cushim config --save").out


def test_a_log_of_format_1_opens_whole(box):
    stored = [json.loads(line) for line in (RELEASED / "0.1/log.jsonl").read_text().splitlines()]
    read = box.bare(f"cushim log --json {RELEASED}/0.1/log.jsonl")
    assert [json.loads(line) for line in read.out.splitlines()] == stored and not read.err
    assert "device-link: caller.o holds" in box.bare(f"cushim log {RELEASED}/0.1/log.jsonl").out
    assert "4 calls logged, 2 changed" in box.bare(f"cushim report {RELEASED}/0.1/log.jsonl").out


def test_the_released_rule_names_are_all_there():
    names = (RELEASED / "0.2/rules.txt").read_text().split()
    assert len(names) >= 56 and set(names) <= set(RULE_NAMES) == {*registry.names(), *RETIRED}


def test_the_released_names_of_diagnoses_are_all_there():
    names = {fault.name for fault in catalogue.faults_in(catalogue.own_files())}
    assert set((RELEASED / "0.2/diagnoses.txt").read_text().split()) - names == set()


def installed_by_the_second_release(box):
    toolkits = box.home / ".local/share/cushim/toolkits"
    box.bare(
        f"mkdir -p {toolkits}/{{chosen,13.0/nvidia}}; cp -rs $CUDA13_WHEELS {toolkits}/13.0/nvidia"
    )
    (toolkits / "13.0/.cushim-installed").write_text("nvidia/cu13")
    (toolkits / "chosen/4cf7a7f800cc").write_text("13.0")  # For no environment.
    return box


def test_a_released_toolkit_stays_chosen_and_takes_components(new_box):
    box = index.serve(installed_by_the_second_release(new_box(path=["$CUDA12/bin"])))
    box.write("uses.cu", "#include <nvjpeg.h>\nstatic_assert(CUDART_VERSION == 13000);")
    box.bare("cushim install nvjpeg; cushim run -- nvcc -c uses.cu")
    box.bare(
        "cushim install --remove 13; test -z $(find ~/.local/share/cushim/toolkits -name nvcc)"
    )


def test_a_released_recipe_brings_its_folder_back(new_box):
    box = new_box(**LINK)
    root = box.home / ".local/share/cushim/envs/0123456789ab"
    shim = released_script(box, "launcher.sh", "g++", recorded="/usr/bin/g++", origin="path")
    files = {"bin/g++": [shim.read_text(), True], "bin/.cushim": ["", True]}
    head = [str(root), "host", {"/usr/bin": 1}, {}, "55588d34046a"]
    recipe = f"{json.dumps(head)}\n".encode() + zlib.compress(json.dumps(files).encode())
    box.write("../home/.local/state/cushim/folders/387e7e9a1251", recipe)
    box.run(f"{root}/bin/g++ main.cpp caller.o callee.o")
    assert "device-link" in box.rules()


def test_folders_keep_their_names(tmp_path):
    assert short_hash("/usr/local/cuda") == "f76a5b93065b"
    (root := tmp_path / "nvidia/cu13/nvvm/libdevice").mkdir(parents=True)
    (root / "libdevice.10.bc").touch()
    toolkit = toolkit_at(Context({"HOME": str(tmp_path)}, "/"), str(root))
    name = f"wheels-{short_hash(toolkit.root)}"
    assert view.path_of(toolkit) == f"{tmp_path}/.local/share/cushim/views/{name}"


def test_the_undo_record_of_a_released_shell_is_taken_back(box):
    undo = json.dumps({"CUSHIM_SHIMS": [None, "/old/bin"], "CXX": ["/opt/g++", "/old/g++"]})
    box.env.update(CUSHIM_UNDO=undo, CUSHIM_SHIMS="/old/bin", CXX="/old/g++")
    changes = json.loads(box.bare("cushim env --undo --json").out)
    assert changes == {"CUSHIM_SHIMS": None, "CUSHIM_UNDO": None, "CXX": "/opt/g++"}


def test_shims_outlive_a_move_of_the_package(new_box):
    box = new_box(**LINK)
    shutil.copytree(PROJECT / "cushim", box.work / "first/cushim")
    folder = box.bare(f"cd first; {sys.executable} -m cushim shims").out.strip()
    box.bare("rm -r first")
    box.bare("g++ main.cpp caller.o callee.o -o app", first=folder)
    assert "device-link" in box.rules()


def test_a_clones_shims_read_a_config_with_nothing_installed(rig):
    (rig.work / "cushim.toml").write_text('rules.disable = ["pgi-spelling"]')
    seen = rig.call(["nvc++", "-Mcuda", "-c", "a.cpp"])
    needs_tomli = sys.version_info < (3, 11) and "needs tomli" in seen["err"]
    assert needs_tomli or (seen["status"], seen["argv"][1]) == (0, "-Mcuda")
