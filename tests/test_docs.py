"""Run the Python blocks of every page, top to bottom."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from pfa_gym.wrappers.sb3.refitting import loop
from pfa_gym.wrappers.sb3.refitting.preloading import catch_up

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shorten_training(monkeypatch):
    """Let `learn` stop after its first updates, however many steps the page asks for."""
    for family in (OnPolicyAlgorithm, OffPolicyAlgorithm):

        def learn(self, total_timesteps, *arguments, whole=family.learn, **keywords):
            warm_up = getattr(self, "learning_starts", None)
            enough = 1 if warm_up is None else warm_up + 10 * self.n_envs
            return whole(self, min(total_timesteps, enough), *arguments, **keywords)

        monkeypatch.setattr(family, "learn", learn)
    monkeypatch.setattr(loop, "catch_up", lambda agent, _, length: catch_up(agent, 2, length))


@pytest.mark.filterwarnings("error::pfa_gym.FeatureMismatchWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorten_training(monkeypatch)
    text, names = page.read_text(), {"__name__": "__main__"}
    try:
        for block in BLOCK.finditer(text):
            # Blank lines make a traceback give the page's own line numbers.
            source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(source, str(page), "exec"), names)
    finally:
        names.clear()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.read_text().startswith("# ")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings]
            assert anchor in slugs


def test_the_api_page_lists_every_public_name_and_no_other():
    page, listed = (ROOT / "docs" / "api.md").read_text(), set()
    for module, section in re.findall(r"^## `(.+?)`(.*?)(?=^## |\Z)", page, re.DOTALL | re.M):
        cells = re.findall(r"^- (`.*?): ", section, re.MULTILINE)
        names = re.findall(r"`(\w+)`", " ".join(cells))
        assert all(hasattr(import_module(module), name) for name in names)
        listed |= set(names)
    exported = ("pfa_gym", "pfa_gym.analysis", "pfa_gym.wrappers.sb3", "pfa_envs")
    public = {name for module in exported for name in import_module(module).__all__}
    assert listed == public | {"agent_to_onnx"} | set(dir(import_module("pfa_agents")))
