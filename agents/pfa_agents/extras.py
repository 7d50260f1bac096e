"""A clear error for features whose packages are optional."""

from importlib.util import find_spec

_INSTALL = {
    "stable_baselines3": 'pip install ".[agents]" in the pfa-gym folder',
    "distributed": 'pip install ".[dask]" in the pfa-gym folder',
    "tensorboard": "pip install tensorboard",
    "sksfa": "pip install sklearn-sfa",
}


def require(module: str, purpose: str) -> None:
    """Raise an error that says what to install, unless `module` can be imported."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f"{purpose} needs {module}, which is not installed. Run {_INSTALL[module]}.",
            name=module,
        )
