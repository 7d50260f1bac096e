"""Frames as an animated GIF."""

from collections.abc import Sequence

from PIL.Image import Image

from pfa_gym.data.storage import FilePath, replacing


def write_gif(frames: Sequence[Image], path: FilePath, frames_per_second: float) -> None:
    """Write a GIF that loops, atomically."""
    first, *rest = frames
    with replacing(path) as file:
        duration = 1000 / frames_per_second
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
