"""A clear error for features whose packages are optional."""

from importlib.util import find_spec

from pfa_gym.data.extras import require_extra

_EXTRAS = {"stable_baselines3": "agents", "distributed": "dask"}
_PACKAGES = {"tensorboard": "tensorboard", "sksfa": "sklearn-sfa"}


def require(module: str, purpose: str) -> None:
    """Raise an error that says what to install, unless `module` can be imported."""
    if module in _EXTRAS:
        require_extra(module, _EXTRAS[module], purpose)
    elif find_spec(module) is None:
        raise ModuleNotFoundError(f"{purpose} needs pip install {_PACKAGES[module]}.", name=module)
