"""A reader written from docs/file-format.md alone gives the model's outputs."""

import json
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import convolve2d
from scipy.special import eval_legendre, softmax

from pfa_agents.control.places import Ramps
from pfa_gym import explore
from pfa_gym.analysis.stages import STAGE_KINDS
from tests.export.test_onnx import Unreliable, angle_and_speed, noisy_model, pendulum
from tests.images.spot import Spot
from tests.stored.replay import FILES
from tests.stored.test_stored import recorded
from tests.wrappers.toys import model_of


def content_of(path):
    with np.load(path) as archive:
        return json.loads(
            archive["header.json"],
            object_hook=lambda node: archive[str(node["$array"])] if "$array" in node else node,
        )["content"]


def products(x, degree, power=lambda k, value: value**k):
    indices = range(len(x))
    terms = (t for d in range(1, degree + 1) for t in combinations_with_replacement(indices, d))
    return np.array([np.prod([power(t.count(i), x[i]) for i in set(t)]) for t in terms])


def soft_limit(x, knee=10, limit=30):
    g = knee * np.log(np.maximum(abs(x) / knee, 1))
    return x.clip(-knee, knee) + np.sign(x) * g / (1 + g / (limit - knee))


def bumps(x, centres, radius):
    return softmax(-np.sum((x - centres) ** 2, axis=1) / (2 * radius**2))


def part_layer(f, *, columns, exposure, codes, **s):
    P = np.float32(f)[columns].sum(axis=0)
    if exposure:
        P *= np.float32(exposure / (abs(P).mean(dtype=float) + exposure / 1000))
    P = (P - s["low"]) * s["scale"]
    foreground = (abs(P - s["background"]) > s["threshold"]).any(axis=0)
    t = foreground * np.ceil(4 * convolve2d(foreground, np.ones((5, 5)), "same") / 25.5)
    b = [np.floor(P[i]).clip(0, n - 1) for i, n in enumerate(codes.shape[1:])]
    weights = s["weights"][codes[tuple(np.int64([t, *b]))]]
    size = np.array(t.shape)[:, None, None]
    y, x = (np.indices(t.shape) - (size - 1) / 2) * 64 / size.max()
    parts, shares = [], []
    for w, (m0, x0, y0) in zip(np.float64(weights).transpose(2, 0, 1), s["prior"].T, strict=True):
        m = w.sum()
        mean = partial(np.tensordot, w / (m + 1e-9))
        u, v = x - mean(x), y - mean(y)
        r = u * u + v * v
        spread = np.sqrt(mean(r) + 1)
        axis, skews = [mean(u * u - v * v), 2 * mean(u * v)], [mean(u * r), mean(v * r)]
        own = [mean(x) - x0, mean(y) - y0, *axis / spread, spread, np.sqrt(m), *skews / spread**2]
        shares.append(m / (m + m0))
        parts.append(np.multiply(own, shares[-1]))
    centres = [part[:2].copy() for part in parts]
    for i, j in zip(*s["anchors"].nonzero(), strict=True):
        parts[j][:2] -= shares[j] * centres[i]
    return (np.append(parts, s["down"] @ P @ s["across"]) - s["mean"]) @ s["matrix"]


def patch_layer(f, **s):
    R = f[s["columns"]] @ s["reduction"] - s["reduced_means"]
    terms = np.array([[*r, *products(2 * np.tanh(r / 2), 2)[len(r) :]] for r in R])
    return (terms @ s["extraction"] - s["extracted_means"]).clip(-s["limit"], s["limit"]).ravel()


def in_place(layer):
    return lambda x, start, size, **s: np.r_[
        x[:start], layer(x[start:][:size], **s), x[start + size :]
    ]


STAGES = {
    "linear": lambda x, mean, matrix: (x - mean) @ matrix,
    "clip": lambda x, limit: x.clip(-limit, limit),
    "bound": lambda x, low, high: x.clip(low, high),
    "soft_limit": soft_limit,
    "glitch_guard": lambda x, low, high, usual: np.where((x < low) | (x > high), usual, x),
    "monomials": products,
    "legendre": lambda x, degree: products(x, degree, eval_legendre),
    "cosines": lambda x, frequencies, phases: np.cos(x @ frequencies + phases),
    "radial_bumps": bumps,
    "beside_bumps": lambda x, **s: np.r_[x, bumps(x, **s)],
    "part_layer": in_place(part_layer),
    "patch_layer": in_place(patch_layer),
}


def reading(content, x):
    for stage in content["stages"]:
        x = STAGES[stage["kind"]](x.astype(float), **stage["fields"])
    return x


def outputs(readings, actions, d):
    def T(s, u):
        v = np.r_[s[: d["explored"].shape[1] - len(u)], u]
        return np.r_[1, s, u, products(v.clip(*d["explored"]), d["degree"])[len(v) :]]

    def turns(v):
        return sum(np.round(v @ j / (j @ j)) * j for j in d["jumps"])

    n, noisy, units = (
        len(readings[0]),
        d["noise_scale"] > 0,
        (actions - d["resting_action"]) @ d["action_map"],
    )
    for t, y in enumerate(readings):
        if t == 0:
            s, z, r, odd_steps, skipped = np.r_[1, y] @ d["start"], y, 1, 0, False
            q = ((e := y - s[:n]) * d["noise_scale"]) ** 2
        else:
            v = y - T(s, units[t - 1]) @ d["expectation"]
            q = ((e := (i := v - turns(v)) @ d["noise_share"]) * d["noise_scale"]) ** 2
            held = noisy.any() and (abs(y - readings[t - 1])[noisy] < 1e-9).all()
            odd = held or (q > 64 * np.maximum(r, 1)).any()
            skipped, odd_steps = odd and odd_steps < (8 if held else 1), (odd_steps + 1) * odd
            z = y - i * noisy * skipped
            s[:n] += turns(z - s[:n])
            s = np.r_[1, s, units[t - 1], z] @ d["update"]
        r = r if skipped else 0.85 * r + 0.15 * q
        filtered = (z if skipped else z - e / np.maximum(r - 0.5, 1)).clip(-30, 30)
        features = filtered if d["filters"] and noisy.any() else y
        yield np.r_[features, soft_limit(T(s, 0 * units[0]) @ d["readout"])]


def test_the_page_describes_every_kind_of_stage():
    page = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text(encoding="utf-8")
    assert all(f"`{kind}`" in page for kind in STAGE_KINDS)
    assert set(STAGE_KINDS) == {*STAGES, Ramps.kind}


@pytest.mark.parametrize("name", ["beside_bumps", "camera", "cubic", "fourier", "legendre", "rbf"])
def test_the_stages_of_stored_models(name):
    content, rows = content_of(FILES / f"{name}.pfa"), recorded(f"{name}.pfa", "in")["observations"]
    expected = recorded(f"{name}.pfa", "out")["features"]
    assert_allclose([reading(content, row) for row in rows], expected, atol=1e-4)


@pytest.mark.parametrize("task", [(pendulum, 0.3, 0.003), (angle_and_speed, 0.1, 0), None])
def test_a_new_model_over_an_episode(task, tmp_path):
    model = noisy_model(*task) if task else model_of(Spot)
    played = Unreliable(task[0](), task[1], 0.05) if task else Spot()
    model.save(tmp_path / "model.pfa")
    content, episodes = content_of(tmp_path / "model.pfa"), explore(played, 200, seed=1)
    readings = [reading(content, row) for row in episodes.observations[0]]
    found = list(outputs(readings, episodes.actions[0], content["dynamics"]))
    assert_allclose(found, model.outputs(episodes)[0], atol=1e-3)
