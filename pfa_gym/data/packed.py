"""Flat rows in which a camera's frames take one byte a value, whatever lies beside them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray


class PackedRows(NDArrayOperatorsMixin):
    """A read-only stand-in for a 2-D array, most of whose columns hold bytes.

    Rows, columns and `numpy.concatenate` stay packed, and a frame's columns alone are ``uint8``.
    Everything else acts on a full copy.

    Parameters
    ----------
    frames : ndarray of uint8, of shape (N, d)
        What it holds in the other columns is not read.
    others : ndarray of shape (N, k)
    is_other : ndarray of bool, of shape (d,)
    """

    ndim = 2

    def __init__(self, frames: NDArray[Any], others: NDArray[Any], is_other: NDArray[Any]) -> None:
        self.frames, self.others, self.is_other = frames, others, is_other
        self.shape, self.dtype = frames.shape, others.dtype
        self.nbytes = frames.nbytes + others.nbytes

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, key: Any) -> Any:
        rows, columns, *more = key if isinstance(key, tuple) else (key, slice(None))
        is_plain = all(each is not None and np.ndim(each) < 2 for each in (rows, columns))
        if more or not is_plain or slice not in (type(rows), type(columns)):
            return np.asarray(self)[key]
        frames, is_other = self.frames[rows, columns], self.is_other[columns]
        if not is_other.any():
            return frames
        others = self.others[rows][..., (self.is_other.cumsum() - 1)[columns][is_other]]
        if is_other.all():
            return others.reshape(frames.shape)
        part = PackedRows(frames, others, is_other)
        return part if frames.ndim == 2 else np.asarray(part)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        rows = self.frames.astype(dtype or self.dtype)
        rows[..., self.is_other] = self.others
        return rows

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(isinstance(each, PackedRows) for each in keywords.get("out", ())):
            raise ValueError("These rows are read-only. Change a copy: numpy.array(rows).")
        return getattr(ufunc, method)(*_unpacked(inputs), **keywords)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any, keywords: Any
    ) -> Any:
        if function is np.concatenate and len(arguments) == 1 and not keywords and len(types) == 1:
            frames, others = zip(
                *((each.frames, each.others) for each in arguments[0]), strict=True
            )
            return PackedRows(np.concatenate(frames), np.concatenate(others), self.is_other)
        return function(*_unpacked(arguments), **keywords)


def _unpacked(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unpacked, value))
    return np.asarray(value) if isinstance(value, PackedRows) else value
