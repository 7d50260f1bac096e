import tempfile
import warnings

import pytest

from pfa_gym import FeatureMismatchWarning


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Keep files, rescued episodes among them, in the test's folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def no_mismatch():
    with warnings.catch_warnings():
        warnings.simplefilter("error", FeatureMismatchWarning)
        yield
