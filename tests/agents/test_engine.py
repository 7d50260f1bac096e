from dataclasses import replace
from functools import partial

import pytest

from pfa_agents import Task, train
from pfa_agents.comparison.tables import file_stem
from pfa_agents.training import representations
from pfa_agents.training.experiments import TUNING_SEED, Run
from tests.agents.toys import TINY_AGENT, TOY, Toy, figures, serially, stamps, tiny


def test_resuming_trains_only_what_is_missing(tmp_path):
    part = serially(tiny(), tmp_path, select=lambda run: run.representation == "raw")
    before = stamps(tmp_path)
    whole = serially(tiny(), tmp_path)
    assert (len(figures(part)), len(before), len(stamps(tmp_path))) == (2, 2, 4)
    assert before.items() < stamps(tmp_path).items()
    assert (whole.trained, whole.reused) == (2, 2)
    assert figures(whole) == figures(serially(tiny(), tmp_path / "at once"))


def test_every_setting_that_matters_changes_the_key_and_no_other_does():
    def key(name="pfa", seed=0, **changes):
        return Run(tiny(**changes), name, seed).key

    tasks = [
        Task("Pendulum-v1"),
        Task(TOY, {"label": 1}),
        Task(TOY, distractors={"white": 1}),
        Task(TOY, hidden=[1]),
        Task(TOY, sensor_noise=0.1),
        Task(TOY, wrappers=["gymnasium.wrappers.ClipAction"]),
        *(Task(lambda label=label: Toy(label=label)) for label in range(2)),
        *(Task(partial(Toy, label=label)) for label in range(2)),
    ]
    others = [
        {"steps": 901},
        {"algorithm": "sac"},
        {"agent_kwargs": {**TINY_AGENT, "gamma": 0.5}},
        {"fit_kwargs": {"order": 1}},
        {"exploration_steps": 601},
        {"evaluation_episodes": 9},
        {"name": "sfa"},
        {"seed": 1},
        *({"task": task} for task in tasks),
    ]
    assert len({key(), *(key(**changes) for changes in others)}) == len(others) + 1
    assert key() == key(title="x", seeds=[0], agent_kwargs=dict(reversed(TINY_AGENT.items())))
    assert key("raw") == key("raw", fit_kwargs={"order": 1})
    assert key("state") == key("state", task=tasks[2])


def test_other_settings_are_neither_mixed_in_nor_overwritten(tmp_path):
    first = serially(tiny(representations=["raw"]), tmp_path)
    before = stamps(tmp_path)
    second = serially(tiny(representations=["raw"], steps=256, seeds=[0]), tmp_path, redo=True)
    assert [each.total_steps for each in second.of("raw")] == [256]
    assert before.items() < stamps(tmp_path).items()
    assert file_stem(first) != file_stem(second)


def test_a_failed_run_is_reported_and_loses_no_other(tmp_path):
    report = serially(tiny({"fault": "error"}, representations=["raw"], seeds=range(3)), tmp_path)
    assert list(report.results["raw"]) == [0, 2]
    assert report.failures["Toy-v0, raw, seed 1"].message == "RuntimeError: the simulator broke"


def test_a_nan_return_is_a_failed_run(tmp_path):
    report = serially(tiny({"fault": "nan"}, representations=["raw"], seeds=[0]), tmp_path)
    assert "NaN" in report.failures["Toy-v0, raw, seed 0"].message
    assert not report.results
    assert not stamps(tmp_path)


def test_the_rate_is_the_best_on_a_seed_that_is_not_reported(tmp_path):
    rates, agent = (1e-9, 1e-2, 1e-4), {"n_steps": 16, "batch_size": 64, "n_epochs": 2}
    experiment = tiny(representations=["raw"], seeds=[3], agent_kwargs=agent, learning_rates=rates)
    report = serially(experiment, tmp_path)
    alone = train(replace(experiment, learning_rates=[1e-2]), "raw", 3, progress=False).result
    assert figures(report) == {("raw", 3): replace(alone, seconds=0)}
    assert report.random_return == alone.random_return < alone.final_return
    assert sum(f"-{TUNING_SEED}-" in name for name in stamps(tmp_path)) == 3
    with pytest.raises(ValueError, match="A seed"):
        tiny(seeds=[TUNING_SEED])

    more = serially(replace(experiment, seeds=[3, 4]), tmp_path)
    assert (more.trained, more.reused) == (1, 4)
    assert serially(replace(experiment, steps=128), tmp_path, redo=True).trained == 4
    assert serially(replace(experiment, steps=128), tmp_path, redo=True).trained == 4


def test_a_rate_whose_run_fails_is_not_chosen(tmp_path):
    settings = {"agent_kwargs": {"n_steps": 32}, "learning_rates": [1e30, 1e-3], "steps": 512}
    report = serially(tiny(representations=["raw"], seeds=[0], **settings), tmp_path)
    assert list(report.failures) == ["Toy-v0, raw, trying rate 1e+30"]
    assert report.of("raw")[0].learning_rate == 1e-3


def test_refit_retrains_only_changed_features_and_redo_all_that_is_selected(tmp_path, monkeypatch):
    experiment = tiny(representations=["raw", "pca", "pfa"], seeds=[0])

    def retrained(**keywords):
        before = stamps(tmp_path)
        serially(experiment, tmp_path, **keywords)
        return sorted(name.split("-")[2] for name, _ in stamps(tmp_path).items() - before.items())

    assert retrained() == ["pca", "pfa", "raw"]
    assert retrained(refit=True) == []
    monkeypatch.setitem(representations.MODELS, "pfa", {"method": "pfa", "predictions": [2]})
    assert retrained() == []
    assert retrained(refit=True) == ["pfa"]
    assert retrained(redo=True, select=lambda run: run.representation == "raw") == ["raw"]


def test_raw_input_trains_on_to_the_mark_of_all_the_true_state_seeds(tmp_path):
    agent = {**TINY_AGENT, "learning_rate": 3e-3}
    experiment = tiny(representations=["state", "raw"], raw_limit=4000, agent_kwargs=agent)
    report = serially(
        experiment, tmp_path, select=lambda run: (run.representation, run.seed) == ("raw", 0)
    )
    (raw,) = report.of("raw")
    assert len(report.of("state")) == 2
    assert raw.total_steps == raw.steps_to(report.mark) > experiment.steps


def test_a_damaged_result_is_named(tmp_path):
    experiment = tiny(representations=["raw"], seeds=[0])
    serially(experiment, tmp_path)
    (path,) = tmp_path.glob("results/*.json")
    path.write_text("{")
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        serially(experiment, tmp_path)


def test_settings_that_cannot_be_stored_are_refused(tmp_path):
    with pytest.raises(TypeError, match="numbers, text, lists or dicts"):
        serially(replace(tiny(), agent_kwargs={"n_steps": 16, "clip_range": abs}), tmp_path)
