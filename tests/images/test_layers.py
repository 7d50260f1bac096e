import numpy as np
import pytest
from scipy.signal import convolve2d
from sklearn.preprocessing import PolynomialFeatures

from pfa_gym.images import PartLayer, PatchLayer
from pfa_gym.images.geometry import blocks, is_image, newest_planes, pixel_grid


@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((64, 48, 3), (64, 48, 3)),
        ((3, 64, 48), (64, 48, 3)),
        ((84, 84), (84, 84, 1)),
        ((4, 84, 84, 1), (84, 84, 4)),
        ((4, 40, 50, 3), (40, 50, 12)),
        ((4, 3, 40, 50), (40, 50, 12)),
    ],
)
def test_height_and_width_are_found_in_any_layout(shape, grid):
    assert is_image(shape)
    assert pixel_grid(shape).shape == grid


@pytest.mark.parametrize("shape", [(), (9000,), (16, 32, 1), (4, 16, 32, 1), (8, 500), (99,) * 3])
def test_small_pictures_and_other_arrays_are_no_images(shape):
    assert not is_image(shape)


@pytest.mark.parametrize(("height", "width", "side"), [(64, 64, 1), (37, 21, 3), (20, 16, 2)])
def test_blocks_are_squares_that_cover_every_pixel(height, width, side):
    grid = pixel_grid((height, width, 1))
    squares = blocks(grid, side).reshape(side**2, -1).T
    assert set(squares.ravel()) == set(grid.ravel())
    for square in squares:
        y, x = divmod(square[0], width)
        np.testing.assert_array_equal(square, grid[y : y + side, x : x + side].ravel())


@pytest.mark.parametrize("newest", [0, 2])
def test_only_the_newest_frame_of_a_stack_is_read(newest):
    film = np.random.default_rng(0).integers(256, size=(30, 16, 16, 3), dtype=np.uint8)
    stacks = np.stack([film[:-2], film[1:-1], film[2:]][:: newest - 1], axis=1)
    grid = newest_planes(pixel_grid(stacks.shape[1:]), [stacks.reshape(28, -1)])
    np.testing.assert_array_equal(stacks[0].ravel()[grid], film[2])


def test_a_patch_layer_equals_a_loop_over_its_patches_and_hands_on_the_rest():
    rng = np.random.default_rng(0)
    columns = rng.integers(2520, size=(15, 192))
    reduction, extraction = rng.normal(size=(192, 4)) / 500, rng.normal(size=(14, 5))
    before, after = rng.normal(size=(15, 4)), rng.normal(size=(15, 5))
    layer = PatchLayer(2, 2520, columns, reduction, before, extraction, after, 6.0)
    rows = rng.integers(256, size=(100, 2525), dtype=np.uint8)

    expected = [rows[:, :2]]
    for patch in range(15):
        reduced = rows[:, 2 + columns[patch]] @ reduction - before[patch]
        products = PolynomialFeatures((2, 2), include_bias=False).fit_transform(
            2 * np.tanh(reduced / 2)
        )
        expected.append((np.hstack([reduced, products]) @ extraction - after[patch]).clip(-6, 6))
    np.testing.assert_allclose(layer(rows), np.hstack([*expected, rows[:, -3:]]), atol=1e-9)
    assert layer(rows[:0]).shape == (0, 80)


@pytest.mark.parametrize("n_parts", [0, 2])
def test_a_part_layer_equals_weighted_statistics_of_its_pixels(n_parts):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(9, size=(5, 4, 4, 4)), rng.random((9, n_parts), "f") ** 4
    background = np.full((3, 16, 32), 2, "f")
    down, across = rng.random((2, 16), "f"), rng.random((32, 3), "f")
    width = 8 * n_parts + 18
    layer = PartLayer(
        start=1,
        size=32 * 64 * 3,
        columns=blocks(pixel_grid((32, 64, 3)), 2),
        exposure=0.0,
        low=np.full((3, 1, 1), 256, "f"),
        scale=np.full((3, 1, 1), 1 / 128, "f"),
        background=background,
        threshold=1.5,
        codes=codes,
        weights=weights,
        prior=np.tile([[20.0], [3.0], [-2.0]], n_parts),
        anchors=np.eye(n_parts, k=1),
        down=down,
        across=across,
        mean=np.ones(width),
        matrix=2 * np.eye(width),
    )
    rows = rng.integers(256, size=(30, layer.size + 2), dtype=np.uint8)
    y, x = 2 * np.indices((16, 32)).reshape(2, -1) - [[15], [31]]

    for row, found in zip(rows, layer(rows), strict=True):
        small = row[1:-1].reshape(16, 2, 32, 2, 3).sum(axis=(1, 3)).transpose(2, 0, 1) / 128 - 2
        foreground = (np.abs(small - background) > 1.5).any(axis=0)
        neighbours = convolve2d(foreground.astype(int), np.ones((5, 5)), "same")
        thickness = foreground * np.digitize(neighbours, [1, 7, 13, 20])
        expected, anchor = [], np.zeros(2)
        for masses in weights[codes[thickness, *small.clip(0, 3).astype(int)].ravel()].T:
            (xx, xy), (_, yy) = np.cov(x, y, aweights=masses, bias=True)
            spread = np.sqrt(xx + yy + 1)
            centre = np.average([x, y], 1, masses)
            offsets = [x, y] - centre[:, None]
            skew = np.average(offsets * np.sum(offsets**2, axis=0), 1, masses) / spread**2
            shape = (xx - yy) / spread, 2 * xy / spread, spread, np.sqrt(masses.sum()), *skew
            expected += [*np.r_[centre - [3, -2] - anchor, shape] / (1 + 20 / masses.sum())]
            anchor = expected[-8:-6]
        expected += [*np.einsum("ay,pyx,xb->pab", down, small, across).ravel()]
        expected = [row[0], *2 * (np.array(expected) - 1), row[-1]]
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)
    assert layer(rows[:0]).shape == (0, width + 2)
