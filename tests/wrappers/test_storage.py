import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from pfa_gym import FeatureMismatchWarning, FeatureModel, PFAObservationWrapper, explore
from pfa_gym.analysis.expansions.bases import Function
from pfa_gym.data import storage
from tests.wrappers.toys import Goal, Spring, model_of, play, with_stage

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    model_of().save(tmp_path / "model.pfa")
    return tmp_path / "model.pfa"


def rewrite(path, change_header=None, **members):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()} | members
    if change_header:
        change_header(header := json.loads(content["header.json"]))
        content["header.json"] = json.dumps(header)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            archive.writestr(name, data)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("expansion", [None, "quadratic", "legendre", "fourier", "rbf"])
def test_a_loaded_model_is_the_same_model(expansion, tmp_path):
    model = model_of(expansion=expansion, passthrough=1)
    model.save(tmp_path / "new" / "folder" / "model")
    loaded = FeatureModel.load(str(tmp_path / "new" / "folder" / "model"))
    assert (repr(loaded), loaded.summary) == (repr(model), model.summary)
    actions = [np.ones(2)] * 5
    envs = [PFAObservationWrapper(Spring(), feature_model=each) for each in (model, loaded)]
    assert_array_equal(*(play(env, actions) for env in envs))


def test_a_new_process_with_more_threads_loads_and_refits_the_same_bits(path):
    """It also shows that importing the package loads neither torch nor matplotlib."""
    program = f"""
import sys, numpy as np, pfa_gym.wrappers.vector
from tests.wrappers.toys import Spring, model_of, play
env = pfa_gym.PFAObservationWrapper(Spring(), feature_model={str(path)!r})
print(np.array(play(env, [np.ones(2)] * 5)).tobytes().hex(), model_of().fingerprint)
print(*{{"torch", "matplotlib"}} & set(sys.modules))
"""
    variables = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=HERE.parents[1], env=variables, text=True
    )
    outputs = play(PFAObservationWrapper(Spring(), feature_model=model_of()), [np.ones(2)] * 5)
    assert printed.split() == [np.array(outputs).tobytes().hex(), model_of().fingerprint]


def test_numpy_and_json_alone_can_read_the_file(path):
    with np.load(path, allow_pickle=False) as archive:
        linear = json.loads(archive["header.json"])["content"]["stages"][0]["fields"]
        mean, matrix = (archive[str(linear[name]["$array"])] for name in ("mean", "matrix"))
    rows = np.random.default_rng(0).normal(size=(5, 6))
    assert_allclose((rows - mean) @ matrix, model_of().transform(rows), atol=1e-5)


def test_every_truncation_and_flipped_byte_is_noticed_or_harmless(path):
    data = path.read_bytes()
    for end in range(0, len(data), 97):
        with pytest.raises(ValueError, match="truncated"):
            FeatureModel.load(io.BytesIO(data[:end]))
        flipped = data[:end] + bytes([data[end] ^ 0xFF]) + data[end + 1 :]
        try:
            fingerprint = FeatureModel.load(io.BytesIO(flipped)).fingerprint
        except ValueError:
            continue
        assert fingerprint == model_of().fingerprint


def foreign_archive(path):
    with path.open("wb") as file:
        np.savez(file, x=np.zeros(3))


def edit(change):
    return lambda path: rewrite(path, change)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(pickle.dumps({})), "not a pfa-gym feature model"),
        (foreign_archive, "another program's archive"),
        (lambda path: explore(Spring(), 9, progress=False).save(path), "holds a set of episodes"),
        (edit(lambda header: header.update(version=2)), "version is 2.*Upgrade"),
        (edit(lambda h: h["content"]["stages"][0].update(kind="new")), "kind 'new'.*Upgrade"),
        (edit(lambda header: header["content"].pop("dynamics")), "damaged"),
        (edit(lambda header: header["content"]["stages"].pop(0)), "does not match"),
        (lambda path: rewrite(path, **{"5.npy": npy(np.array([{}]))}), "not plain numbers"),
        (lambda path: rewrite(path, **{"5.npy": npy(np.full(6, np.nan))}), "NaN"),
        (lambda path: rewrite(path, **{"5.npy": npy(np.zeros(6))[:-8]}), "cannot be read"),
        (lambda path: rewrite(path, **{"header.json": b" " * 2**25}), "header is too large"),
    ],
)
def test_a_bad_file_is_explained(path, spoil, message):
    spoil(path)
    with pytest.raises(ValueError, match=f"model.pfa.*{message}"):
        FeatureModel.load(path)


def test_the_limit_is_on_the_unpacked_size(path, monkeypatch):
    monkeypatch.setitem(storage.SIZE_LIMITS, "feature model", 100_000)
    rewrite(path)
    FeatureModel.load(path)
    rewrite(path, **{"policy.pth": bytes(200_000)})  # An agent's own members do not count.
    FeatureModel.load(path)
    rewrite(path, **{"99.npy": bytes(100_000)})
    assert path.stat().st_size < 100_000
    with pytest.raises(ValueError, match=r"too large.*limit is 100,000"):
        FeatureModel.load(path)


def test_a_refused_save_keeps_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="callable of your own"):
        with_stage(model_of(), Function(np.tanh)).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "space", "message"),
    [
        ("observation_space", spaces.Box(-1, 1, (7,)), r"shape is \(6,\) in the model and \(7,\)"),
        ("observation_space", spaces.Box(0, 9, (6,), np.uint8), "dtype is float32 .* uint8"),
        ("observation_space", Goal().observation_space, r"\['desired_goal'\]: only the env has"),
        ("action_space", spaces.Box(-1, np.float32([1, 2])), "high at index 1 is 1.0 .* 2.0"),
        ("action_space", spaces.Discrete(2), "action: its kind is Box in the model and Discrete"),
    ],
)
def test_another_env_is_told_what_differs(path, name, space, message):
    env = Spring()
    setattr(env, name, space)
    with pytest.raises(ValueError, match=message):
        PFAObservationWrapper(env, feature_model=path)


def test_another_env_with_the_same_spaces_is_pointed_out():
    model = FeatureModel.fit(explore(gym.make("HalfCheetah-v5"), 600), expansion=None)
    with pytest.warns(FeatureMismatchWarning, match="HalfCheetah-v5.*Walker2d-v5"):
        PFAObservationWrapper(gym.make("Walker2d-v5"), feature_model=model)
