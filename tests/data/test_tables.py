import warnings

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from pfa_gym import Episodes, explore
from pfa_gym.data.tables.files import read_table

X = np.arange(8.0)
NAN = np.nan
STAMPS = pd.to_datetime("2024-01-31 23:59:58") + pd.to_timedelta([0, 1, 2, 9, 10, 11, 12, 13], "s")


def runs(table, **keywords):
    episodes = Episodes.from_table(table, **keywords)
    return [rows[:, 0].tolist() for rows in episodes.observations]


@pytest.mark.parametrize(
    ("columns", "keywords"),
    [
        ({"run": list("aaabbbbb")}, {"episode": "RUN"}),
        ({"episode": [7, 7, 7, 2, 2, 2, 2, 2]}, {}),
        ({"terminals": X == 2}, {}),
        ({"cut": np.where(X == 2, "TRUE", "false")}, {"truncated": "cut"}),
        ({"t": [0, 1.1, 2, 4, 4.9, 6, 7, 8]}, {"time": "t"}),
        ({"Time": [0, 1, 2, 0, 1, 2, 3, 4]}, {}),
        ({"time": STAMPS}, {}),
        ({"time": STAMPS.astype(str)}, {}),
        ({"time": STAMPS.strftime("%H:%M:%S").str.replace("00:00:", "24:00:")}, {}),
        ({"time": STAMPS.strftime("%d.%m.%Y %H:%M:%S")}, {"time_format": "%d.%m.%Y %H:%M:%S"}),
    ],
)
def test_episodes_end_at_ids_flags_and_gaps(columns, keywords):
    assert runs(pd.DataFrame({"x": X, **columns}), **keywords) == [[0, 1, 2], [3, 4, 5, 6, 7]]


def test_rows_are_put_in_order():
    assert runs(pd.DataFrame({"x": X}, STAMPS)[::-1]) == [[0, 1, 2], [3, 4, 5, 6, 7]]
    mixed = pd.DataFrame({"x": X, "episode": X % 2, "time": X // 2}).iloc[[2, 1, 0, 7, 5, 4, 3, 6]]
    assert runs(mixed) == [[0, 2, 4, 6], [1, 3, 5, 7]]


def test_missing_cells_split_episodes_and_are_counted():
    table = {"x": np.where(X == 2, NAN, X), "action": np.where(np.isin(X, [4, 7]), NAN, X)}
    with pytest.warns(UserWarning, match="Missing cells: 2, in 2 of 8 rows"):
        assert runs(table) == [[0, 1], [3, 4], [5, 6, 7]]


def test_a_clock_under_another_name_is_pointed_out():
    table = {"level": np.sin(np.arange(200)), "Zeit": np.arange(200) / 80}
    with pytest.warns(UserWarning, match="'Zeit' only counts up"):
        Episodes.from_table(table)


def test_a_table_of_explored_episodes_gives_them_back():
    env = gym.make("CartPole-v1")
    explored = explore(env, 200, progress=False)
    frames = [
        pd.DataFrame(rollout.observations, columns=list("abcd")).assign(
            push=[*rollout.actions.argmax(axis=1), NAN],
            reward=[*rollout.rewards, NAN],
            done=[*[False] * len(rollout), rollout.terminated],
        )
        for rollout in explored.rollouts
    ]
    with warnings.catch_warnings(action="error"):
        read = Episodes.from_table(pd.concat(frames), actions="push", action_space=env.action_space)
    assert (read.channel_names, read.terminations) == (tuple("abcd"), explored.terminations)
    for name in ("observations", "actions", "rewards"):
        assert_array_equal(*(np.concatenate(getattr(each, name)) for each in (read, explored)))


def test_a_flat_d4rl_table_needs_no_arguments(tmp_path):
    seen = np.column_stack([X, -X])
    table = {"observations": seen, "next_observations": seen + 1, "actions": seen / 8}
    table |= {"rewards": X, "terminals": X == 2, "timeouts": X == 7, "infos/goal": X}
    pd.DataFrame({key: list(value) for key, value in table.items()}).to_parquet(tmp_path / "t.pq")
    for form in (table, read_table(tmp_path / "t.pq")):
        episodes = Episodes.from_table(form)
        assert episodes.channel_names == ("observations[0]", "observations[1]")
        assert episodes.terminations == [True, False]
        assert [rewards.tolist() for rewards in episodes.rewards] == [[0, 1 + 2], [3, 4, 5, 6]]
        assert_array_equal(episodes.actions[1], seen[3:7] / 8)


def test_words_are_choices_as_actions_and_no_observations(tmp_path):
    table = {"x": X[:4], "move": ["right", " left", "Right", "ＬＥＦＴ"], "note": list("abcd")}
    with pytest.warns(UserWarning, match="'note'.* left out"):
        Episodes.from_table(table, actions="move").save(tmp_path / "run")
    episodes = Episodes.load(tmp_path / "run")
    assert (episodes.channel_names, episodes.action_names) == (("x",), ("move=left", "move=right"))
    assert_array_equal(episodes.actions[0], [[0, 1], [1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("columns", "keywords", "message"),
    [
        ({}, {"reward": "r"}, r"no column 'r'. It has \['x'\]"),
        ({}, {"observations": "x", "actions": "X"}, "'x' is given twice"),
        ({"y": ["1,5"] * 8}, {}, "'y' holds '1,5' in data row 1.*decimal mark"),
        ({"y": [*"1234", "offline", *"678"]}, {}, "'offline' in data row 5"),
        ({"y": np.where(X == 3, np.inf, X)}, {}, "'inf' in data row 4"),
        ({"time": ["01/02/2024"] * 8}, {}, "'01/02/2024'.*time format"),
        ({"time": [0, 5, 1, 6, 2, 7, 3, 8]}, {}, "runs back in 3 of 8"),
        ({"done": X > 9, "terminated": X > 9}, {}, "could each be the terminated column"),
        ({"episode": X}, {}, "8 rows end an episode"),
        ({}, {"observation_space": spaces.Box(0, 1, (2,))}, "1 observation columns do not fit"),
        ({"action": X}, {"action_space": spaces.Discrete(3)}, "holds 3"),
    ],
)
def test_a_bad_table_is_explained(columns, keywords, message):
    with pytest.raises(ValueError, match=message):
        Episodes.from_table({"x": X, **columns}, **keywords)


CLEAN = "time,level,flow\n0,1.5,-2\n1,2.25,3\n2,1000.125,4.5e-3\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (EUROPEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", ", ").upper(), {}),
        (EUROPEAN.replace(";", "\t"), {"decimal": ","}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("\n" + CLEAN.replace("\n", ",\n,,,\n\n"), {}),
        ("Boiler 3\n\n" + CLEAN, {"skip_rows": 1}),
        (",flow,time,level\n0,-2,0,1.5\n1,3,1,2.25\n2,4.5e-3,2,1000.125", {}),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, options, tmp_path):
    (path := tmp_path / "log.csv").write_bytes(text.encode())
    (rows,) = Episodes.from_table(read_table(path, **options), ["level", "flow"]).observations
    assert_allclose(rows, [[1.5, -2], [2.25, 3], [1000.125, 0.0045]], rtol=1e-15)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Boiler 3\n" + CLEAN.encode(), "'Boiler 3'.*title"),
        (b"Boiler 3, north\n" + CLEAN.encode(), "title"),
        (b"Boiler 3;;\n" + EUROPEAN.encode(), "title"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.partition("\n")[2].encode(), "row of column names above"),
        (b"level;count\n1,5;980\n2,5;1.020", "'1.020'.*thousands"),
        (b"", "not a row of column names"),
    ],
)
def test_an_ambiguous_file_is_explained(data, message, tmp_path):
    (tmp_path / "log.csv").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "log.csv")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["CartPole-v1", "Blackjack-v1"])
def test_a_minari_dataset_holds_what_exploration_saw(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    collector = minari.DataCollector(gym.make(name))
    explored = explore(collector, 60, progress=False)
    collector.create_dataset("own/random-v0")
    read = Episodes.from_minari("own/random-v0")
    assert (read.env_name, read.terminations) == (name, explored.terminations)
    for part in ("observations", "actions", "rewards"):
        assert_array_equal(*(np.concatenate(getattr(each, part)) for each in (read, explored)))
