"""Keep collected episodes within reach when something fails."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pfa_gym.data.episodes import Episodes


@contextmanager
def rescuing(collected: Callable[[], Episodes]) -> Iterator[None]:
    """Give any error or interrupt the episodes so far, as ``.episodes`` and in a file.

    The file is for the error that nobody catches, and for the one in a subprocess.
    """
    try:
        yield
    except BaseException as error:
        episodes = vars(error)["episodes"] = collected()
        if episodes.n_steps:
            note = f"The {episodes.n_steps:,} steps explored so far are in this error's .episodes"
            try:
                path = Path(tempfile.mkdtemp(prefix="pfa-gym-")) / "rescued.episodes"
                episodes.save(path)
                note += f" and on disk: pfa_gym.Episodes.load({str(path)!r})"
            except (OSError, ValueError) as failure:
                note += f"; they could not be written to disk ({failure})"
            error.add_note(note)
        raise
