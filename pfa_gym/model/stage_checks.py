"""Check that the stages read from a file fit together. NumPy would let many misfits broadcast."""

from collections.abc import Iterable
from dataclasses import fields
from math import comb

import numpy as np

from pfa_gym.analysis.stages import Stage
from pfa_gym.images.part_layer import THICKNESS_LEVELS

_AXES = {
    "linear": {"mean": "d", "matrix": "do"},
    "bound": {"low": "d", "high": "d"},
    "glitch_guard": {"low": "d", "high": "d", "usual": "d"},
    "cosines": {"frequencies": "do", "phases": "o"},
    "radial_bumps": {"centres": "od"},
    "beside_bumps": {"centres": "od"},
    "patch_layer": {
        "columns": "pv",
        "reduction": "vr",
        "reduced_means": "pr",
        "extraction": "eo",
        "extracted_means": "po",
    },
    "part_layer": {
        "columns": "bchw",
        "low": "c11",
        "scale": "c11",
        "background": "chw",
        "weights": "kp",
        "prior": "3p",
        "anchors": "pp",
        "down": "ih",
        "across": "wj",
        "mean": "e",
        "matrix": "eo",
    },
}
"""The axes of each kind's arrays. Equal letters are equal lengths, and d is the input's width."""
_WIDEST_EXPANSION = 100_000


def check_stages(stages: Iterable[Stage], width: int) -> None:
    """Raise a ValueError unless the stages can take rows of this width, one after another."""
    for stage in stages:
        values = {field.name: getattr(stage, field.name) for field in fields(stage)}
        lengths = {"d": width, "1": 1, "3": 3}
        for name, axes in _AXES.get(stage.kind or "", {}).items():
            shape = np.shape(values[name])
            if shape != tuple(map(lengths.setdefault, axes, shape)) or len(shape) != len(axes):
                raise ValueError(f"the {name} of its {stage.kind} stage does not match the rest")
        for name, value in values.items():
            if np.any(np.isnan(value) if name in ("low", "high") else ~np.isfinite(value)):
                raise ValueError("its weights hold NaN or infinity")
        if "codes" in values and (
            len(values["codes"]) != THICKNESS_LEVELS or values["codes"].max() >= lengths["k"]
        ):
            raise ValueError(f"the codes of its {stage.kind} stage do not match its weights")
        if comb(width + values.get("degree", 0), width) > _WIDEST_EXPANSION:
            raise ValueError(f"its {stage.kind} stage is too wide")
        width = stage(np.zeros((1, width))).shape[1]
