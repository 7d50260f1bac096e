"""Finished runs on disk: one JSON file each, named by a digest of all its settings."""

import json
from dataclasses import asdict
from pathlib import Path

from pfa_agents.text import slug
from pfa_agents.training.experiments import Run
from pfa_agents.training.results import Result
from pfa_agents.training.tasks import as_json
from pfa_gym.data.storage import replacing


class Store:
    """The results under `folder`."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).expanduser() / "results"
        self._folder.mkdir(parents=True, exist_ok=True)

    def path(self, run: Run) -> Path:
        """Return the file that holds this run's result once it has finished."""
        env = slug(run.task.name)
        return self._folder / f"{env}-{run.representation}-{run.seed}-{run.key}.json"

    def load(self, run: Run) -> Result | None:
        """Return the run's result, or None if it has not finished."""
        path = self.path(run)
        if not path.exists():
            return None
        try:
            return Result(**json.loads(path.read_bytes())["result"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Delete it to have its run redone.") from error

    def save(self, run: Run, result: Result) -> None:
        """Write the result whole or not at all."""
        with replacing(self.path(run)) as file:
            file.write(as_json({"settings": run.settings(), "result": asdict(result)}).encode())
