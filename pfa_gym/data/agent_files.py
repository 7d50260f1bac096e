"""Find the feature model in a file that a Stable-Baselines3 agent's own ``save`` wrote."""

import base64
import io
import json
import pickletools
import zipfile

AGENT_DATA = "data"
"""The member that holds an agent's attributes: JSON, with objects pickled in base64."""
ALGORITHM = "pfa_gym/algorithm.txt"
"""The member in which `save_agent` names the agent's class."""
_ZIP_SIGNATURE = b"PK\x03\x04"


def carried_model(agent: zipfile.ZipFile) -> zipfile.ZipFile | None:
    """Return the model's file from inside the agent's observation space, if it holds one.

    The pickle is only searched for that run of bytes, so no code in it is run.
    """
    pickled = json.loads(agent.read(AGENT_DATA))["observation_space"][":serialized:"]
    for _, value, _ in pickletools.genops(base64.b64decode(pickled)):
        if isinstance(value, bytes) and value.startswith(_ZIP_SIGNATURE):
            return zipfile.ZipFile(io.BytesIO(value))
    return None
