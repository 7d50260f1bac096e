"""Each kind of stage as ONNX operators, on rows of float64."""

from collections.abc import Iterable
from functools import reduce, singledispatch
from operator import mul

import numpy as np

from pfa_gym.analysis.expansions.bases import (
    Cosines,
    LegendreProducts,
    Monomials,
    RadialBumps,
    legendre_factors,
    monomial_factors,
)
from pfa_gym.analysis.stages import Bound, Clip, GlitchGuard, Linear, SoftLimit, Stage
from pfa_gym.model.export.graph import Value, joined


def through(stages: Iterable[Stage], rows: Value, width: int) -> Value:
    """Pass rows of this width through the stages in order."""
    for stage in stages:
        rows = translate(stage, rows, width)
        width = stage(np.zeros((1, width))).shape[1]
    return rows


@singledispatch
def translate(stage: Stage, rows: Value, width: int) -> Value:
    """Return what a stage makes of rows of this width."""
    raise ValueError(
        f"This model holds a {type(stage).__name__} stage of your own, which ONNX cannot run. Fit "
        "with a built-in expansion."
    )


@translate.register
def _linear(stage: Linear, rows: Value, width: int) -> Value:
    return (rows - stage.mean) @ stage.matrix


@translate.register
def _bound(stage: Clip | Bound, rows: Value, width: int) -> Value:
    return rows.clip(*stage.idle_within())


@translate.register
def _soft_limit(stage: SoftLimit, rows: Value, width: int) -> Value:
    within = rows.clip(-stage.knee, stage.knee)
    grown = stage.knee * (1 + abs(rows - within) / stage.knee).apply("Log")
    return within + rows.apply("Sign") * grown / (1 + grown / (stage.limit - stage.knee))


@translate.register
def _glitch_guard(stage: GlitchGuard, rows: Value, width: int) -> Value:
    return ((rows < stage.low) | (rows > stage.high)).choose(rows.like(stage.usual), rows)


@translate.register
def _monomials(stage: Monomials, rows: Value, width: int) -> Value:
    blocks = [rows]
    for earlier, last in monomial_factors(width, stage.degree):
        blocks.append(blocks[-1].take(earlier, -1) * rows.take(last, -1))
    return joined(blocks, -1)


@translate.register
def _legendre(stage: LegendreProducts, rows: Value, width: int) -> Value:
    polynomials = [rows * 0 + 1, rows]
    for n in range(2, stage.degree + 1):
        polynomials.append((polynomials[-1] * rows * (2 * n - 1) - polynomials[-2] * (n - 1)) / n)
    table = joined([each.reshape(width, 1) for each in polynomials], 2).reshape(-1)
    return reduce(mul, map(table.take, legendre_factors(width, stage.degree)))


@translate.register
def _cosines(stage: Cosines, rows: Value, width: int) -> Value:
    # onnxruntime has long had the sine in float64, and the cosine only lately.
    return (rows @ stage.frequencies + (stage.phases + np.pi / 2)).apply("Sin")


@translate.register
def _bumps(stage: RadialBumps, rows: Value, width: int) -> Value:
    exponents = rows @ stage.centres.T - 0.5 * np.sum(stage.centres**2, axis=1)
    bumps = (exponents / stage.radius**2).apply("Softmax", axis=1)
    return joined([rows, bumps]) if stage.kind == "beside_bumps" else bumps
