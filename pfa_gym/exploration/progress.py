"""The progress bar."""

import os
from typing import Any

from tqdm.auto import tqdm


def progress_bar(shown: bool, **keywords: Any) -> Any:
    """Return a ``tqdm`` bar that stays out of redirected output and obeys ``TQDM_DISABLE``."""
    hidden = not shown or os.environ.get("TQDM_DISABLE")
    return tqdm(**{"leave": False, **keywords}, disable=True if hidden else None)
