"""The command on a plant's log."""

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from pfa_agents.cli.main import main
from pfa_gym import Episodes, FeatureModel, FeatureStream, PFAObservationWrapper, explore
from scripts.benchmarks import logs

SENSORS = ["level", "hum", "<b>$hiss", "flow"]


def plant(seed):
    """A valve moves the level and the flow. Two more sensors show only noise."""
    rng = np.random.default_rng(seed)
    valve = rng.integers(2, size=3000)
    flow = lfilter([0, 1], [1, -0.5], valve - 0.5)
    level = lfilter([0, 1], [1, -0.9], flow) + 0.01 * rng.normal(size=3000)
    readings = dict(zip(SENSORS, [level, *rng.normal(size=(2, 3000)), flow], strict=True))
    return pd.DataFrame({"t": np.arange(3000) / 8, **readings, "valve": valve}).round(5)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant(0).to_csv("log.csv", index=False)


def fitted(*arguments):
    main(["fit", *arguments, "-o", "out.pfa", "--force"])
    return FeatureModel.load("out.pfa")


def test_every_form_of_a_log_gives_one_model():
    roles = "--time", "t", "--actions", "valve"
    plant(0).to_parquet("log.parquet")
    Episodes.from_table(plant(0), time="t", actions="valve").save("log.run")
    shuffled = plant(0).iloc[:, ::-1].rename(columns=str.upper)
    shuffled.to_csv("de.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    models = [
        fitted("log.csv", *roles),
        fitted("log.parquet", *roles),
        fitted("log.run"),
        fitted("de.csv", *roles, "--observations", ",".join(SENSORS)),
    ]
    assert len({model.fingerprint for model in models}) == 1
    assert models[0].channel_names == SENSORS
    assert_allclose(models[0].transform(shuffled), models[0].transform(plant(0)[SENSORS].values))
    with pytest.raises(ValueError, match="no column 'flow'"):
        models[0].transform(plant(0).drop(columns="flow"))
    with pytest.raises(ValueError, match=r"channel 1 \('hum'\) is nan"):
        models[0].transform(plant(0).assign(hum=np.nan))


def test_reordered_columns_are_matched_by_name_in_episodes_and_in_single_rows():
    log = plant(0).assign(spare=np.arange(3000) % 3)
    ordered = Episodes.from_table(log, SENSORS, ["valve", "spare"])
    model = FeatureModel.fit(ordered, predictions=(1,))
    (expected,) = model.outputs(ordered)
    assert_allclose(
        model.outputs(Episodes.from_table(log, SENSORS[::-1], ["spare", "valve"]))[0], expected
    )
    assert_allclose(FeatureStream(model).restart(log.iloc[0, ::-1])[0], expected[0], atol=1e-5)
    with pytest.raises(ValueError, match="no column 'spare'"):
        model.outputs(Episodes.from_table(log, SENSORS, ["valve", "t"]))


def test_a_long_log_is_fitted_within_three_times_its_size(monkeypatch):
    monkeypatch.setattr("pfa_gym.selection.limits.MOST_STEPS", 3000)
    monkeypatch.setattr(logs, "WIDTH", 22)
    assert float(logs.measure(200_000)["Peak memory ÷ size"]) < 3


@pytest.mark.parametrize("actions", [["--actions", "valve"], ["--observations", *SENSORS]])
def test_a_model_of_a_log_suits_an_env_of_its_width(actions):
    model = fitted("log.csv", "--time", "t", *actions, "--fit-kwargs", "passthrough=hum")
    env = PFAObservationWrapper(gym.make("CartPole-v1"), feature_model="out.pfa")
    env.reset(seed=0)
    output, state = env.step(1)[0], env.unwrapped.state
    assert output[-1] == np.float32(state[1])
    assert len(output) == model.n_outputs + 1
    with pytest.raises(ValueError, match="recording had 4 columns"):
        PFAObservationWrapper(gym.make("Pendulum-v1"), feature_model=model)


def test_inspect_names_the_sensors_that_could_be_unplugged(capsys, tmp_path):
    fitted("log.csv", "--time", "t", "--actions", "valve", "--fit-kwargs", "n_features=2")
    assert "not been tried on fresh" in capsys.readouterr().out
    plant(1).iloc[:, ::-1].assign(new=1).to_csv("later.csv")
    main(["inspect", "out.pfa", "--episodes", "later.csv", "--actions", "valve"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "2,999 fresh steps of later.csv" in printed
    assert "hardly read them: hum, <b>$hiss." in printed
    assert "hum, &lt;b&gt;$hiss" in (tmp_path / "out.html").read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_is_found_by_its_id(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    collector = minari.DataCollector(gym.make("Pendulum-v1"))
    episodes = explore(collector, 600)
    collector.create_dataset("own/swing-v0")
    assert fitted("own/swing-v0").fingerprint == FeatureModel.fit(episodes).fingerprint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["log.csv", "--reward", "gain"], "no column 'gain'"),
        (["log.csv", "--distractors"], "--distractors is for envs"),
        (["log.csv", "-o", "log.csv", "--force"], "would replace the recording"),
        (["CartPole-v1", "--time", "t"], "--time is for tables"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(["fit", *arguments])
    assert message in capsys.readouterr().err
