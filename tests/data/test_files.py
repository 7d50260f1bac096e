import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from gymnasium import spaces

from pfa_gym import Episodes, FeatureModel
from pfa_gym.data.space_records import differences
from pfa_gym.data.storage import replacing
from tests.images.spot import Spot
from tests.stored.replay import FILES
from tests.wrappers.toys import Spring, model_of


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode, tmp_path):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", mode)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1, dtype=np.int32),
        spaces.MultiBinary([1]),
        spaces.MultiBinary(1),
        spaces.MultiBinary([2, 1]),
        spaces.MultiDiscrete([[2, 3]], np.uint8, start=[[1, 2]]),
        spaces.Box(-1, 1, ()),
        spaces.Box(0, 1, (2,), bool),
        spaces.Box(-np.inf, np.inf, (2,), np.int32),
        spaces.Dict(
            [("b", spaces.Tuple([spaces.Discrete(2)])), ("a", spaces.Box(0, 1, (1,), "f2"))]
        ),
    ],
    ids=repr,
)
def test_saving_changes_no_space(space, tmp_path):
    space.seed(0)
    values = [space.sample() for _ in range(3)]
    spaces_ = {"observation_space": space, "action_space": space}
    episodes = Episodes.from_arrays([values], [values[:2]], **spaces_)
    episodes.save(tmp_path / "run")
    loaded = Episodes.load(tmp_path / "run")
    assert (loaded.action_space, repr(loaded.action_space)) == (space, repr(space))
    assert (loaded + episodes).n_steps == 4


def test_how_a_choice_is_typed_is_no_difference_to_a_model():
    assert not differences(spaces.Discrete(3), spaces.Discrete(3, dtype=np.int32), "action")
    assert not differences(spaces.MultiBinary([1]), spaces.MultiBinary(1), "action")


def misshapen(file):
    """Yield copies of a model's file, each with one axis of one fitted array cut to length 1."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    content = json.loads(members["header.json"])["content"]
    parts = [stage["fields"] for stage in content["stages"]]
    parts += [content.get("dynamics") or content.get("forecast") or {}]
    for field, value in (item for part in parts for item in part.items()):
        if not isinstance(value, dict):
            continue
        array = np.load(io.BytesIO(members[name := f"{value['$array']}.npy"]))
        for axis in np.flatnonzero(np.array(array.shape) > 1):
            np.save(cut := io.BytesIO(), array.take([0], axis))
            with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
                for member, data in (members | {name: cut.getvalue()}).items():
                    archive.writestr(member, data)
            yield (field, axis), copy


@pytest.mark.parametrize("name", ["beside_bumps", "camera", "fourier", "legendre", Spring, Spot])
def test_a_model_whose_arrays_do_not_fit_together_is_refused(name, tmp_path):
    path = FILES / f"{name}.pfa"
    if callable(name):
        model_of(name).save(path := tmp_path / "new.pfa")
    accepted = set()
    for place, file in misshapen(path):
        with suppress(ValueError):
            FeatureModel.load(file)
            accepted.add(place)
    # Less history, fewer predictions, a smaller block or a coarser table still make a model.
    harmless = {("weights", 0), ("readout", 1), ("columns", 0)}
    assert accepted <= harmless | {("codes", axis) for axis in (1, 2, 3)}
