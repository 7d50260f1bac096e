"""A clear error for features whose packages are optional."""

from importlib.util import find_spec


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Raise an error that says which extra to install, unless `module` can be imported."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f"{purpose} needs {module}, which is not installed. Run "
            f'pip install ".[{extra}]" in the pfa-gym folder.',
            name=module,
        )
