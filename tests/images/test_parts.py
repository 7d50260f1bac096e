import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from pfa_gym.data.rollouts import Rollout
from pfa_gym.images import PatchLayer
from pfa_gym.images.geometry import is_image, newest_planes, patches, pixel_grid
from pfa_gym.images.redundancy import novel_features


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


@pytest.mark.parametrize(("height", "width", "side"), [(64, 64, 8), (37, 21, 8), (2, 7, 3)])
def test_patches_are_blocks_that_cover_every_pixel(height, width, side):
    grid = pixel_grid((height, width, 1))
    tiles = patches(grid, side)
    assert set(tiles.ravel()) == set(grid.ravel())
    for tile in tiles.reshape(-1, tiles.shape[2]):
        y, x = divmod(tile[0], width)
        np.testing.assert_array_equal(tile, grid[y : y + side, x : x + side].ravel())


@pytest.mark.parametrize("newest", [0, 2])
def test_only_the_newest_frame_of_a_stack_is_read(newest):
    film = np.random.default_rng(0).integers(256, size=(30, 16, 16, 3), dtype=np.uint8)
    stacks = np.stack([film[:-2], film[1:-1], film[2:]][:: newest - 1], axis=1)
    grid = newest_planes(pixel_grid(stacks.shape[1:]), [stacks.reshape(28, -1)])
    np.testing.assert_array_equal(stacks[0].ravel()[grid], film[2])


def test_a_layer_equals_a_loop_over_its_patches_and_hands_on_the_rest():
    rng = np.random.default_rng(0)
    columns = patches(pixel_grid((40, 21, 3)), 8).reshape(15, 192)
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


def test_harmonics_and_noise_are_dropped_and_a_new_variable_is_kept():
    rng = np.random.default_rng(0)

    def rollout():
        a, b = rng.uniform(0, 7, (2, 1)) + np.cumsum(rng.normal(0.1, 0.05, (2, 41)), axis=1)
        noise = rng.normal(size=41)
        columns = [np.cos(a), np.sin(a), np.cos(2 * a), np.cos(b), np.sin(3 * a), noise]
        return Rollout(np.column_stack(columns), np.zeros((40, 0)), np.zeros(40), False)

    rollouts = [rollout() for _ in range(80)]
    assert novel_features(rollouts[:60], rollouts[60:]) == [0, 1, 3]
