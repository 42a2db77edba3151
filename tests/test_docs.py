import json
import re

import pytest

from cushim.cuda.components import APART, COMPONENTS, OPTIONAL
from cushim.rules import registry
from cushim.settings.load import VARIABLES
from support.sandbox import PROJECT

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")]


@pytest.mark.parametrize(
    ("page", "command"), [("rules", "rules"), ("errors", "errors"), ("commands", "help")]
)
def test_a_reference_page_comes_from_the_product(box, page, command):
    made = box.bare(f"cushim {command} --markdown").out
    assert (PROJECT / f"docs/reference/{page}.md").read_text() == made


def test_the_rules_command_lists_and_describes(box):
    listed = json.loads(box.bare("cushim rules --json").out)
    assert [rule["name"] for rule in listed] == registry.names()
    assert len(set(registry.names())) == len(listed)
    assert {rule["name"] for rule in listed if not rule["on"]} == {
        *("drop-unsupported-gpus", "replace-host-compiler", "removed-aliases", "cxx-standard"),
        *("library-run-path", "narrow-gpus", "add-target-gpu", "implied-headers", "lend-paths"),
        *("unnamed-headers", "bundled-cub", "warp-in-step", "nvtx-2", "answer-gpu", "generic-ptx"),
        *("device-debug-info", "noinline-macro", "host-thrust", "cmake-no-gpus", "own-functions"),
    }
    assert "lasting fix  pass -dlto" in box.bare("cushim rules nvcc-dlto").out


def test_every_setting_is_in_the_manual():
    manual = (PROJECT / "docs/reference/config.md").read_text()
    assert [name for pair in VARIABLES.items() for name in pair if f"`{name}`" not in manual] == []


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {"", *(re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in titles)}


def test_links_lead_somewhere():
    found = ((page, re.findall(r"\]\(([^#)]*)#?([^)]*)", page.read_text())) for page in PAGES)
    links = [(page.parent / (to or page.name), at) for page, pairs in found for to, at in pairs]
    assert links and [link for link in links if link[1] not in anchors(link[0])] == []


def test_the_manual_has_every_component():
    manual = (PROJECT / "docs/guides/install.md").read_text()
    optional = (one.name for one in COMPONENTS if one.kind in (OPTIONAL, APART))
    assert [name for name in optional if f"`{name}`" not in manual] == []


def blocks(page, language):
    [text] = (path.read_text() for path in PAGES if path.stem == page)
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


@pytest.fixture
def project(new_box):
    """The example, with a CMake file too."""
    box = new_box(path=["$CUDA13/bin"], env={"CUSHIM_SITE": "$WORK/site"})
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(a CUDA)\nadd_executable(a exp.cu)"
    return box.set_up(
        files={"CMakeLists.txt": lists}, setup="cp $PROJECT/example/{Makefile,*.cu} ."
    )


@pytest.mark.parametrize("page", ["tutorial", "build-systems", "install", "sharing", "log"])
def test_the_shell_examples_run(project, page):
    project.bare("\n".join(["cushim run -- true", *blocks(page, "sh")]))


def test_a_shim_can_be_added_to_a_clone(new_box):
    box = new_box(path=["$CUDA12/bin"], setup="cp -a $PROJECT/shims .; ln -s $PROJECT/cushim .")
    box.bare(blocks("ways-in", "sh")[0] + "shims/clang++-19 -w exp.cu")
    assert "cuda-runtime" in box.rules()


def test_the_readme_has_every_page():
    readme = (PROJECT / "README.md").read_text()
    names = (str(page.relative_to(PROJECT)) for page in PAGES if page.name != "README.md")
    assert [name for name in names if f"({name})" not in readme] == []


def test_the_examples_of_run_pass(project):
    project.bare(
        blocks("run", "sh")[0].replace("\n", "; make clean\n").replace("  #", "; make clean #")
    )


def test_the_config_examples_are_valid(project):
    site, diagnoses = blocks("clusters", "toml")
    files = {"site/site.toml": site, "site/diagnoses.d/a.toml": diagnoses}
    files |= {"site/diagnoses.d/b.toml": blocks("CONTRIBUTING", "toml")[0]}
    project.set_up(files={**files, "cushim.toml": blocks("config", "toml")[0]})
    assert "3 diagnoses" in project.bare("cushim errors --check").out
    assert re.search(r"arch +sm_90 .*\ndriver +550", project.bare("cushim config").out)


def test_inspect_prints_what_the_manual_shows(project):
    command, _, shown = blocks("inspect", "console")[0].removeprefix("$ ").partition("\n")
    project.bare("nvcc -gencode arch=compute_80,code=sm_80 exp.cu -o app")
    assert project.bare(command, 1).out == shown
