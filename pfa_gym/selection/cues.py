"""Find unpredictable directions that the reward or the next state depends on all the same."""

from dataclasses import replace

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.data.transitions import Transitions, products, standardised, unexplained
from pfa_gym.selection.outcomes import Outcomes

_STANDARD_ERRORS = 4.5
_LEAST_SHARE = {"outcomes": 0.002, "dynamics": 0.02}
_MOST_TARGETS = 40


def find_cues(steps: Transitions, predictable: Mask, held_out: Mask) -> Array:
    """Return orthonormal directions, among the columns that are not predictable, that matter.

    What the predictable columns leave unexplained of an outcome or of their own next values is
    correlated with the other columns, alone and times each action. The strongest directions are
    picked on the rows that are not ``held_out`` and have to stand up on those that are.
    """
    noise = steps.now.compress(~predictable, axis=1)
    now, after = (rows.compress(predictable, axis=1) for rows in (steps.now, steps.after))
    known = replace(steps, now=now, after=after)
    factors = np.hstack([steps.ones, steps.actions])
    targets = {
        "outcomes": Outcomes.of(steps).left_by(known, list(range(known.now.shape[1]))),
        "dynamics": unexplained(known.after[:, :_MOST_TARGETS], known.now, factors),
    }
    cues, noise_out = np.zeros((noise.shape[1], 0)), noise[held_out]
    for name, left in targets.items():
        for responses in (standardised(left), products(standardised(left), steps.actions)):
            if responses.size and noise.size:
                found = _confirmed(noise, noise_out, responses, held_out, cues, _LEAST_SHARE[name])
                cues = np.hstack([cues, found])
    directions = np.zeros((len(predictable), cues.shape[1]))
    directions[~predictable] = cues
    return directions


def _confirmed(
    noise: Array, noise_out: Array, responses: Array, held_out: Mask, known: Array, least: float
) -> Array:
    responses_out = responses[held_out]
    whole = noise.T @ responses
    trial = whole - noise_out.T @ responses_out
    whole, trial = (cross - known @ (known.T @ cross) for cross in (whole, trial))
    directions, _, weights = np.linalg.svd(trial, full_matrices=False)
    n = min(len(weights), len(known) - known.shape[1])
    terms = (noise_out @ directions[:, :n]) * (responses_out @ weights[:n].T)
    means, errors = terms.mean(axis=0), terms.std(axis=0) / np.sqrt(len(terms))
    passed = (means > _STANDARD_ERRORS * errors) & (means**2 > least)
    return np.linalg.qr(whole @ weights[:n][passed].T)[0]
