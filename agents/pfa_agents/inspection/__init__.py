"""What a feature model found, and whether to trust it. ``plots`` and ``page`` load matplotlib."""

from pfa_agents.inspection.overview import Inspection
from pfa_agents.inspection.validation import Validation, least_steps, validation_steps
from pfa_agents.inspection.verdict import Verdict

__all__ = ["Inspection", "Validation", "Verdict", "least_steps", "validation_steps"]
