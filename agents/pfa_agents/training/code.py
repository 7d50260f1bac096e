"""Digests of code, by which a stored run is known to be out of date."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_OURS = {"pfa_gym", "pfa_agents"}


def describe_callable(function: Any) -> Any:
    """Return JSON values for a function or class: its name, its code and the values it holds."""
    if isinstance(function, partial):
        return [describe_callable(function.func), *map(_held, (function.args, function.keywords))]
    if isinstance(function, FunctionType):
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        held = _held([function.__defaults__, function.__kwdefaults__, cells])
        return [function.__module__, function.__qualname__, _bytecode(function.__code__), held]
    if isinstance(function, type):
        return [function.__module__, function.__qualname__]
    return repr(function)


def methods_digest(classes: Iterable[type]) -> str:
    """Identify the classes' methods as they are in memory, where a notebook may redefine them."""
    methods = [each for cls in classes for each in vars(cls).values()]
    return _sha(_bytecode(each.__code__) for each in methods if isinstance(each, FunctionType))


def files_digest(paths: Iterable[Path]) -> str:
    """Identify files by their content."""
    return _sha(sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))


def source_files(modules: Iterable[str]) -> set[Path]:
    """Return the files of the modules' whole packages, and of the local code that these import.

    Code is local unless pip installed it.
    """
    seen = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    files = {path for name in seen for path in _files_of(name)}
    unread = list(filter(_is_local, files))
    while unread:
        for name in _imports(unread.pop().read_bytes()) - seen - _OURS - sys.stdlib_module_names:
            seen.add(name)
            found = list(_files_of(name, local_only=True))
            files.update(found)
            unread += found
    return files


def _files_of(name: str, local_only: bool = False) -> Iterator[Path]:
    if (module := sys.modules.get(name)) is not None:
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    elif spec := find_spec(name):
        places = spec.submodule_search_locations or [spec.origin]
    else:
        return
    for place in map(Path, filter(None, places)):
        if _is_local(place) or not local_only:
            yield from [place] if place.is_file() else place.rglob("*.py")


def _is_local(path: Path) -> bool:
    return not {"site-packages", "dist-packages"} & set(path.parts)


@lru_cache(maxsize=4096)
def _imports(source: bytes) -> set[str]:
    names = []
    with suppress(SyntaxError, ValueError):  # a compiled module, or a file that nothing imports
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _held(value: Any) -> Any:
    if isinstance(value, dict):
        return _held(list(value.items()))
    if isinstance(value, list | tuple):
        return [_held(each) for each in value]
    if isinstance(value, FunctionType):
        return _bytecode(value.__code__)
    return repr(value.tolist() if hasattr(value, "tolist") and not callable(value) else value)


def _bytecode(code: Any) -> str:
    if isinstance(code, CodeType):
        return _sha([code.co_code.hex(), *code.co_names, *map(_bytecode, code.co_consts)])
    return repr(sorted(map(repr, code)) if isinstance(code, frozenset) else code)


def _sha(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
