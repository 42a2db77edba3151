"""`cushim env` in real shells, with a space and a quote in the paths."""

import pytest

APPLY = {
    "bash": 'eval "$(cushim env {})"',
    "zsh": 'eval "$(cushim env {})"',
    "fish": "cushim env {} | source",
    "tcsh": 'eval "`cushim env {}`"',
}


@pytest.mark.parametrize("shell", APPLY)
@pytest.mark.parametrize("named", [False, True], ids=["detected", "named"])
def test_apply_twice_build_and_undo(new_box, shell, named):
    odd = '$WORK/it\'s a "home"!'
    box = new_box(env={"XDG_DATA_HOME": odd, "CUDA_HOME": "$CUDA12"}, path=[f"{odd}/bin"])
    option = f"--shell {shell}" if named else ""
    apply, undo = APPLY[shell].format(option), APPLY[shell].format(f"{option} --undo")
    build = "clang++-19 -w -c flat.cu"
    lines = ["env >0", apply, "env >1", apply, "env >2", build, undo, "env >3", ""]
    box.write("script", "\n".join(lines))
    assert box.bare(f"{shell} script; :").text == ""
    before, once, twice, after = (
        {line for line in (box.work / name).read_text().splitlines() if not line.startswith("_=")}
        for name in "0123"
    )
    assert before == after != once == twice
    assert any(line.startswith(box.expand(f"PATH={odd}/cushim/")) for line in once)
    assert box.rules() == {"toolkit"} and (box.work / "flat.o").exists()


def test_undo_keeps_what_the_user_changed_since(new_box):
    box = new_box(env={"VIRTUAL_ENV": "$CUDA13_VENV"})
    script = """
        eval "$(cushim env)"; CUDA_HOME=/mine PATH=/new:$PATH
        eval "$(cushim env --undo)"; echo "$CUDA_HOME ${CUDA_PATH-unset} $PATH"
    """
    assert box.bare(script).out == f"/mine unset /new:{box.environment()['PATH']}\n"


def test_an_unknown_shell_is_an_error(box):
    assert "pass --shell with bash" in box.bare("cushim env --shell nu", status=2).err
