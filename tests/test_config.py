import os

import pytest

from cushim.base.context import Context
from cushim.settings.load import load as load_settings
from cushim.settings.values import SITE_KEYS, InvalidSetting
from support.rig import FAST, LINK, REPAIRED
from support.sandbox import PROJECT


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("CUSHIM_SITE", str(tmp_path))

    def loaded(text=None, **variables):
        if text is not None:
            (tmp_path / "cushim.toml").write_bytes(
                text if isinstance(text, bytes) else text.encode()
            )
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return load_settings(Context.current())

    return loaded


def test_the_example_loads_and_shows_every_key(load):
    settings = load(CUSHIM_CONFIG=str(PROJECT / "config.example.toml"))
    others = {"origins", "files", "project_file", "ignored", *SITE_KEYS}
    assert set(settings.origins) >= set(settings._fields) - others
    assert settings.log == f"{PROJECT}/build/cushim.jsonl"
    assert settings.rules == {"drop-unsupported-gpus": True, "offer-nvcc": False}


@pytest.mark.parametrize(
    ("value", "gpus"),
    [
        *((text, "sm_90") for text in ('"SM_90"', "90", "9.0", '"9.0"', '"cc90"', '"compute_90"')),
        *(
            (text, "sm_80 sm_90")
            for text in ('"80;90"', '"90, 80"', '[80, "sm_90"]', '"8.0 9.0+PTX"')
        ),
        ('"sm_90a"', "sm_90a"),
        ('"12.0;100f;90-real"', "sm_90 sm_100f sm_120"),
    ],
)
def test_gpus_as_people_write_them(load, value, gpus):
    assert load(f"arch = {value}").arch == tuple(gpus.split())


def test_a_file_as_windows_saves_it(load):
    text = 'ARCH = "90"\r\nDry-Run = "Yes"\r\n[Rules]\r\nDisable = "Offer_NVCC; ptxas"\r\n'
    settings = load(text.encode("utf-8-sig"))
    assert (settings.arch, settings.dry_run) == (("sm_90",), True)
    assert settings.rules == {"offer-nvcc": False, "ptxas": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arch = sm_90", "is not valid TOML.*line 1"),
        ("arch =\u00a090", "line 1.*a no-break space"),
        ("arch = \u201csm_90\u201d", "line 1.*curly quotes"),
        ("arhc = 90", "unknown key 'arhc'; the nearest valid one is 'arch'"),
        ('arch = "hopper"', "arch: 'hopper' is not a GPU"),
        ("arch = 9", "arch: '9' is not a GPU"),
        ("arch = 80\nARCH = 90", "'arch' is set twice"),
        ("log = 3", "log must be a path"),
        ('verbose = "maybe"', "verbose must be true or false"),
        ("tools = 1", "tools must be a table"),
        ('tools.clnag = "x"', "no shim for 'clnag'; the nearest valid one is 'clang'"),
        ('rules.disable = ["toolkt"]', "unknown rule 'toolkt'; the nearest valid one is 'toolkit'"),
        ('rules = {enable = "ptxas", disable = "ptxas"}', "both enabled and disabled"),
        ("arch = 90".encode("utf-16"), "is not UTF-8"),
        pytest.param("arch = " + "[" * 5000, "is not valid TOML", id="deep"),
        pytest.param("#" * (2 << 20), "is over 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(load, tmp_path, text, message):
    with pytest.raises(InvalidSetting, match=message) as error:
        load(text)
    assert str(tmp_path / "cushim.toml") in str(error.value)


def test_variables_over_project_over_user_over_site(load, tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text(
        'arch = 70\nlog = "site"\ncuda_path = "/s"\nverbose = true'
    )
    user = tmp_path / "own-home/.config/cushim/config.toml"
    user.parent.mkdir(parents=True)
    user.write_text('arch = 75\nlog = "user"\ncuda_path = "~/u"')
    os.makedirs("deep/below")
    monkeypatch.chdir("deep/below")
    settings = load('arch = 80\nlog = "project.log"', CUSHIM_ARCH="90")
    assert (settings.arch, settings.cuda_path) == (("sm_90",), f"{tmp_path}/own-home/u")
    assert (settings.log, settings.verbose) == (f"{tmp_path}/project.log", True)


def test_a_named_config_replaces_the_projects_and_must_exist(load):
    assert load("arch = 80", CUSHIM_CONFIG=os.devnull).arch == ()
    with pytest.raises(InvalidSetting, match="CUSHIM_CONFIG names gone"):
        load(CUSHIM_CONFIG="gone")


def test_an_invalid_setting_stops_only_gpu_commands(rig):
    env = {"CUSHIM_ARCH": "hopper"}
    stopped = rig.call(REPAIRED, env=env)
    assert stopped["status"] == 2 and not stopped["argv"]
    assert stopped["err"].startswith("cushim: CUSHIM_ARCH: 'hopper' is not a GPU")
    for argv in (FAST, LINK, ["nvc++", "-c", "a.cpp"]):
        seen = rig.call(argv, env=env)
        assert (seen["status"], seen["err"], seen["argv"][1:]) == (0, "", argv[1:])


def test_verbose_prints_each_change(rig):
    err = rig.call(REPAIRED, env={"CUSHIM_VERBOSE": "1"})["err"]
    assert err == "cushim: pgi-spelling: this release rejects -Mcuda\n"


def test_a_dry_run_only_logs(rig):
    assert rig.call(REPAIRED, env={"CUSHIM_DRY_RUN": "1"})["argv"][1] == "-Mcuda"
    [record] = rig.records()
    assert record["dry_run"] and record["argv_after"][0] == "-cuda"


def test_a_rule_can_be_turned_off(box, rig):
    box.env["RECORD"] = rig.env["RECORD"]
    box.path.append(rig.tools)
    box.write("cushim.toml", 'rules.disable = ["pgi-spelling"]')
    box.shimmed("nvc++ -Mcuda -c a.cpp; rm cushim.toml; nvc++ -Mcuda -c b.cpp")
    assert [record["argv_after"] for record in box.records()] == [["-cuda", "-c", "b.cpp"]]


def test_an_invalid_gpu_is_named_where_native_would_mean_it(box):
    command = "CUSHIM_ARCH=hopper clang-19 -fopenmp --offload-arch=native -c sum.c"
    assert "cushim: CUSHIM_ARCH: 'hopper' is not a GPU" in box.shimmed(command, status=2).text
