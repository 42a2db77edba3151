import os


def test_it_builds_nothing_and_its_command_can_be_pasted(new_box):
    box = new_box(env={"VIRTUAL_ENV": "$CUDA13_VENV"}, setup="$CUDA13/bin/nvcc -dc nested.cu")
    before = os.listdir(box.work)
    shown = box.bare("cushim explain -- g++ main.cpp nested.o -o 'my app'").out
    assert "device-link: nested.o holds relocatable device code" in shown
    assert os.listdir(box.work) == before and not box.records()
    box.bare(shown.splitlines()[-1])
    assert "parent" in box.bare("$CUDA12/bin/cuobjdump -symbols 'my app'").out


def test_it_shows_the_plan_that_a_real_call_carries_out(new_box):
    box = new_box(env={"VIRTUAL_ENV": "$CUDA13_VENV"})
    explained = box.explain("clang++-16 exp.cu -o app")
    box.shimmed("clang++-16 exp.cu -o app")
    [logged] = box.records()
    assert all(explained[key] == logged[key] for key in ("argv_after", "changes", "steps", "env"))


def test_no_change_and_bad_input(box):
    assert box.bare("cushim explain g++ -c hello.cpp").out.startswith("No change\n")
    assert "for a build, use `run`" in box.bare("cushim explain make", status=2).err
    assert "there is no nvcc on PATH" in box.bare("cushim explain nvcc a.cu", status=2).err
