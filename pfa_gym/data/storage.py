"""One file of JSON and plain arrays: a zip archive that holds no pickle."""

import hashlib
import json
import os
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.lib import format as npy

from pfa_gym.data.agent_files import AGENT_DATA, carried_model
from pfa_gym.data.spaces import AnyArray

VERSION = 1
SIZE_LIMITS = {
    "feature model": 2**30,
    "set of episodes": 2**34,
    "model controller": 2**30,
    "goal navigator": 2**30,
}
"""The most bytes that each kind of file may unpack to."""
HEADER = "header.json"
_HEADER_LIMIT = 2**24
_MEMBER = re.compile(r"header\.json|\d+\.npy")

FilePath = str | os.PathLike[str]
T = TypeVar("T")


class NewerFileError(ValueError):
    """A file needs a later release of pfa-gym."""


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a new file that takes the place of ``path`` only once it is completely written."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def split_arrays(content: Any) -> tuple[str, list[AnyArray]]:
    """Return JSON in which ``{"$array": i}`` stands for each array, and those arrays."""
    arrays: list[AnyArray] = []

    def stand_in(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{value!r} is neither an array nor a JSON value.")
        arrays.append(np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
        return {"$array": len(arrays) - 1}

    return json.dumps(content, default=stand_in), arrays


def digest(content: Any) -> str:
    """Return 16 hexadecimal digits that identify JSON values and arrays."""
    text, arrays = split_arrays(content)
    total = hashlib.sha256(text.encode())
    for array in arrays:
        total.update(f"{array.dtype.str}{array.shape}".encode())
        total.update(array.reshape(-1).view(np.uint8).data)
    return total.hexdigest()[:16]


def write(file: IO[bytes], kind: str, content: dict[str, Any]) -> None:
    """Write JSON values and arrays. Equal content gives equal bytes."""
    header = {"format": "pfa-gym", "version": VERSION, "kind": kind, "content": content}
    text, arrays = split_arrays(header)
    _check_size(sum(array.nbytes for array in arrays) + len(text), kind)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read(source: FilePath | IO[bytes], kind: str, build: Callable[[dict[str, Any]], T]) -> T:
    """Build an object from a file's content; whatever is wrong with that is a ValueError."""
    if isinstance(source, str | os.PathLike):
        with Path(source).expanduser().open("rb") as file:
            return read(file, kind, build)
    name = getattr(source, "name", "The file")
    try:
        with zipfile.ZipFile(source) as archive:
            return build(_content(archive, kind))
    except NewerFileError as error:
        raise NewerFileError(f"{name} is too new: {error}. Upgrade pfa-gym to read it.") from None
    except (zipfile.BadZipFile, EOFError, OSError, zlib.error) as error:
        raise ValueError(
            f"{name} is not a pfa-gym {kind}, or is truncated or damaged ({error}). Check the "
            "path, or copy the file again."
        ) from error
    except Exception as error:
        reason = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"{name} cannot be read as a pfa-gym {kind}: {reason}.") from error


def _content(archive: zipfile.ZipFile, kind: str) -> Any:
    if HEADER not in archive.namelist() and AGENT_DATA in archive.namelist():
        _check_size(archive.getinfo(AGENT_DATA).file_size // 2, kind)  # Base64 swells it.
        if (carried := carried_model(archive)) is None:
            raise ValueError(
                "it is an agent that was trained on no feature wrapper, or saved without its model"
            )
        archive = carried
    # An agent's own members lie beside ours. They are never unpacked here, whatever their size.
    ours = (each for each in archive.infolist() if _MEMBER.fullmatch(each.filename))
    sizes = {member.filename: member.file_size for member in ours}
    _check_size(sum(sizes.values()), kind)
    if sizes.get(HEADER, 0) > _HEADER_LIMIT:
        raise ValueError(f"its header is too large, and the limit is {_HEADER_LIMIT:,} bytes")
    text = archive.read(HEADER) if HEADER in sizes else b"{}"
    header = json.loads(text)
    if header.get("format") != "pfa-gym":
        raise ValueError("it is another program's archive")
    if header["version"] > VERSION:
        raise NewerFileError(f"its version is {header['version']}, and {VERSION} is the limit")
    if header["kind"] != kind:
        raise ValueError(f"it holds a {header['kind']}")

    def resolved(node: dict[str, Any]) -> Any:
        if "$array" not in node:
            return node
        name = f"{node['$array']}.npy"
        del sizes[name]  # Each is read once, so the limit on their sum bounds the memory.
        return _array(archive, name)

    return json.loads(text, object_hook=resolved)["content"]


def _array(archive: zipfile.ZipFile, name: str) -> AnyArray:
    """Read what a member holds, never allocating what its header merely claims."""
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} holds {dtype} values, not plain numbers")
        return np.frombuffer(member.read(), dtype).reshape(
            shape, order="F" if fortran_order else "C"
        )


def _check_size(size: int, kind: str) -> None:
    if size > SIZE_LIMITS[kind]:
        raise ValueError(
            f"{size:,} bytes are too large for a {kind}, whose limit is {SIZE_LIMITS[kind]:,}"
        )
