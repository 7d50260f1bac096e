"""Finished runs on disk: one JSON file each, named by a digest of all that it depends on."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

from pfa_agents.comparison.provenance import code_digest, env_digest
from pfa_agents.text import slug
from pfa_agents.training.experiments import Run
from pfa_agents.training.results import Result
from pfa_agents.training.tasks import as_json
from pfa_gym.data.storage import digest, replacing


class Store:
    """The results under `folder` that hold for the envs and the code as it first finds them."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).expanduser() / "results"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._env_digest, self._code_digest = cache(env_digest), cache(code_digest)

    def key(self, run: Run) -> str:
        """Return a digest of the run's settings, its env and the code behind it."""
        return digest([run.key, self._env_digest(run.task), self._code_digest(run.representation)])

    def path(self, run: Run) -> Path:
        """Return the file that holds this run's result once it has finished."""
        env = slug(run.task.name)
        return self._folder / f"{env}-{run.representation}-{run.seed}-{self.key(run)}.json"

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
