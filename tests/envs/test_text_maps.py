from pathlib import Path

import numpy as np
import pytest

from pfa_envs import RoomNavigationEnv

MAP = "#####\n#..##\n#...#\n#####"


@pytest.mark.parametrize(
    "text",
    [
        MAP,
        MAP + "\n",
        "\ufeff" + MAP.replace("\n", "\r\n") + "\r\n\r\n",
        MAP.replace("\n", "\r"),
        MAP.replace("\n", " \t\u00a0\n"),
        "\n    " + MAP.replace("\n", "\n    ") + "\n    ",
        MAP.replace("\n", "\n\t"),
    ],
)
def test_maps_as_people_type_and_save_them(text):
    expected = [[0, 0, 0, 0, 0], [0, 1, 1, 1, 0], [0, 1, 1, 0, 0], [0, 0, 0, 0, 0]]
    np.testing.assert_array_equal(RoomNavigationEnv(text).floor_plan.floor, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n####\n#...#\n#####", "Line 2 of the map has 4 cells, where others have 5"),
        ("####\n#.G#\n####", "Line 2 of the map has 'G' in cell 3"),
        ("####\n# .#\n####", "Line 2 of the map has ' ' in cell 2"),
        ("###\n###", "no floor"),
        (" \n", "no floor"),
        (".#\n#.", "line 2, cell 2 cannot be reached from that at line 1, cell 1"),
        ("." * 49, "1 by 49 cells, and the limit is 48 by 48"),
        ("." * 10**6, "1000000 characters, and the limit is 20000"),
        (("." * 40 + "\n" + ".#" * 20 + "\n") * 20, "wall faces, and the limit is 512"),
        ("four-rooms", "one of 'open', 'obstacle', 'two_rooms', 'four_rooms' or a text map"),
        ("./maps/flat.txt", "read_text"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_maps_get_a_clear_error(text, message):
    with pytest.raises(ValueError, match=message):
        RoomNavigationEnv(text)


def test_a_path_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="read_text"):
        RoomNavigationEnv(Path("flat.txt"))


@pytest.mark.parametrize("goal", ["fixed", "random"])
def test_the_smallest_map_runs(goal):
    env = RoomNavigationEnv(".", goal=goal, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.step([0, 0])[4]["is_success"]
    assert env.render().dtype == np.uint8
