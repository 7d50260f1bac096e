"""The stages for images as ONNX operators."""

import numpy as np

from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.images import PartLayer, PatchLayer
from pfa_gym.images.geometry import monomials
from pfa_gym.images.part_layer import THICKNESS_LEVELS, TINY, WINDOW
from pfa_gym.model.export.graph import Value, joined
from pfa_gym.model.export.stages import translate


@translate.register
def _image(stage: PartLayer | PatchLayer, rows: Value, width: int) -> Value:
    stop = stage.start + stage.size
    frames = rows.columns(stage.start, stop)
    features = _parts(stage, frames) if isinstance(stage, PartLayer) else _patches(stage, frames)
    return joined([rows.columns(0, stage.start), features, rows.columns(stop)])


def _patches(layer: PatchLayer, frames: Value) -> Value:
    reduced = frames.take(layer.columns) @ layer.reduction - layer.reduced_means
    n = layer.reduction.shape[1]
    products = translate(Monomials(2), 2 * (reduced / 2).apply("Tanh"), n)
    expanded = joined([reduced, products.take(np.arange(n, len(layer.extraction)), 2)], 2)
    features = expanded @ layer.extraction - layer.extracted_means
    return features.clip(-layer.limit, layer.limit).reshape(-1)


def _parts(layer: PartLayer, frames: Value) -> Value:
    # Every step up to the bins rounds as NumPy's float32 does, so that no pixel changes its bin.
    frames = frames.astype(np.float32)
    first, *others = map(frames.take, layer.columns)
    planes = sum(others, first)
    if layer.exposure:
        magnitudes = abs(planes).astype(np.float64).apply("ReduceMean", axes=[1, 2, 3])
        planes = planes * (layer.exposure / (magnitudes + 1e-3 * layer.exposure))
    planes = (planes - layer.low) * layer.scale
    layout = (layer.down @ planes.astype(np.float64) @ layer.across).reshape(-1)
    if layer.weights.shape[1]:
        layout = joined([_moments(layer, _maps(layer, planes)), layout])
    return (layout - layer.mean) @ layer.matrix


def _maps(layer: PartLayer, planes: Value) -> Value:
    differences = abs(planes - layer.background).apply("ReduceMax", axes=[1], keepdims=0)
    foreground = (differences > layer.threshold).astype(np.float32)
    places = map(np.arange, layer.background.shape[1:])
    down, across = (np.abs(each[:, None] - each) <= WINDOW // 2 for each in places)
    thickness = (down @ foreground @ across) * ((THICKNESS_LEVELS - 1) / (WINDOW**2 + 0.5))
    bins = thickness.apply("Ceil") * foreground
    for plane, n in enumerate(layer.codes.shape[1:]):
        bins = bins * n + planes.take(plane).apply("Floor").clip(0, n - 1)
    codes = planes.graph.constant(layer.codes.ravel(), np.int32)
    return planes.like(layer.weights).take(codes.take(bins.astype(np.int64).reshape(-1), 0), 0)


def _moments(layer: PartLayer, maps: Value) -> Value:
    sums = monomials(*layer.background.shape[1:]) @ maps.astype(np.float64)
    mass = sums.take([0])
    x, y, xx, xy, yy, xrr, yrr = (sums.take([row]) / (mass + TINY) for row in range(1, 8))
    rr = xx + yy
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    skews = xrr - x * rr - 2 * (x * xx + y * xy), yrr - y * rr - 2 * (x * xy + y * yy)
    faint, *rest = layer.prior
    seen, spread = mass / (mass + faint), (xx + yy + 1).apply("Sqrt")
    x, y = (each - (seen * each) @ layer.anchors for each in (x - rest[0], y - rest[1]))
    moments = [x, y, (xx - yy) / spread, 2 * xy / spread, spread]
    moments += [mass.apply("Sqrt"), *(skew / (spread * spread) for skew in skews)]
    by_moment: Value = joined(moments) * seen
    return by_moment.apply("Transpose", perm=[0, 2, 1]).reshape(-1)
