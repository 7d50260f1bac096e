"""A model of one outcome: quadratic in the action and a few directions, at a few delays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, logit

from pfa_gym.analysis.linalg import Array, Mask, inverse_root, pairwise_products, regress
from pfa_gym.data.held_out import Split
from pfa_gym.data.transitions import Transitions
from pfa_gym.selection.links import single
from pfa_gym.selection.outcomes import Outcome

NEXT = -1
"""The delay that stands for the observation after the step."""


@dataclass(frozen=True, eq=False)
class Delayed:
    """What an outcome's rows may depend on. Before an episode's start everything is zero.

    ``signal`` holds each white observation once, and a last row of zeros.
    """

    steps: Transitions
    signal: Array
    outcome: Outcome

    @staticmethod
    def signal_of(steps: Transitions) -> Array:
        """Join the observations before each step, and those that end an episode."""
        ends = steps.after[steps.is_last]
        return np.vstack([steps.now, ends, 0 * ends[:1]], dtype=np.float32)

    @cached_property
    def split(self) -> Split:
        """The outcome's part of the table's split."""
        return self.steps.split[self.outcome.rows]

    def at(self, delay: int) -> tuple[NDArray[np.intp], Array]:
        """Return the rows of ``signal`` so many steps back, and ``[1, action]`` at that time."""
        if delay not in self._known:
            steps, rows = self.steps, self.outcome.rows
            valid = steps.ages[rows] >= delay
            then = np.where(valid, rows - max(delay, 0), 0)
            given = single(steps.ones[then], steps.actions[then])
            if delay == NEXT:
                ends = len(steps) - 1 + steps.is_last.cumsum()
                then = np.where(steps.is_last[rows], ends[rows], rows + 1)
            self._known[delay] = np.where(valid, then, -1), given * valid[:, None]
        return self._known[delay]

    @cached_property
    def _known(self) -> dict[int, tuple[NDArray[np.intp], Array]]:
        return {}


@dataclass(frozen=True, eq=False)
class Readout:
    """``Σ over delays of gᵀ · form · g``, where g is ``[1, action, signal @ directions]`` then.

    That sum is an event's log-odds, or an amount on the scale that suits it best. It is fitted on
    the rows that are not held out.

    Attributes
    ----------
    directions : ndarray of shape (d, k)
        Orthonormal.
    forms : dict of int to ndarray
        A symmetric matrix for each delay.
    target : ndarray
        The event, or the rescaled and standardised amount.
    """

    data: Delayed
    directions: Array
    forms: dict[int, Array]
    target: Array

    @classmethod
    def of_actions(cls, data: Delayed, target: Array | None = None) -> Self:
        """Fit the model that reads nothing but the action, by default to the outcome as it is."""
        values, form = data.outcome.values, np.zeros((1 + data.steps.actions.shape[1],) * 2)
        if data.outcome.is_event:
            target, form[0, 0] = values, logit(values.mean())
        elif target is None:
            target = (values - values.mean()) / values.std()
        return cls(data, np.zeros((data.signal.shape[1], 0)), {0: form}, target)._better_forms()

    @cached_property
    def inputs(self) -> dict[int, Array]:
        """g at each delay."""
        read = self.data.signal @ self.directions.astype(np.float32)
        places = {delay: self.data.at(delay) for delay in self.forms}
        return {delay: np.hstack([given, read[rows]]) for delay, (rows, given) in places.items()}

    @cached_property
    def residual(self) -> Array:
        """What the model leaves of the target."""
        return self.target - self._predicted

    @cached_property
    def error(self) -> float:
        """The mean squared residual on the held-out rows."""
        return float(np.mean(self.residual[self.data.split.held_out] ** 2))

    @cached_property
    def sensitivity(self) -> Array:
        """The second moments of the sum's gradient along the directions, weighted as in the fit."""
        moments = [(each.T * self._weights) @ each for each in self._gradients.values()]
        return np.asarray(np.sum(moments, axis=0, dtype=float) / np.count_nonzero(self._seen))

    def grown(self, directions: Array, delay: int) -> Self:
        """Return the same function, ready to read more directions and another delay."""
        n_new = directions.shape[1] - self.directions.shape[1]
        forms = {delay: 0 * self.forms[0]} | self.forms
        forms = {each: np.pad(form, (0, n_new)) for each, form in forms.items()}
        return replace(self, directions=directions, forms=forms)

    def refined(self, width: int, rounds: int) -> Self:
        """Improve forms, scale and directions in turn, the last within ``width`` columns."""
        model = self._better_forms()
        for _ in range(rounds):
            model = model._better_directions(width)._better_scale()._better_forms()
        return model

    def narrowed(self, axes: Array) -> Self:
        """Return the model with only the given orthonormal mixes of its directions."""
        turn = block_diag(np.eye(len(self.forms[0]) - len(axes)), axes)
        forms = {delay: turn.T @ form @ turn for delay, form in self.forms.items()}
        model = replace(self, directions=self.directions @ axes, forms=forms)
        vars(model)["inputs"] = {d: g @ turn.astype(np.float32) for d, g in self.inputs.items()}
        return model

    def with_forms(self, forms: dict[int, Array]) -> Self:
        """Return the model with other forms for the same inputs."""
        return self._same_inputs(replace(self, forms=forms))

    def _same_inputs(self, model: Self) -> Self:
        vars(model)["inputs"] = self.inputs
        return model

    @property
    def _seen(self) -> Mask:
        return ~self.data.split.held_out

    @cached_property
    def _halves(self) -> dict[int, Array]:
        return {d: self.inputs[d] @ form.astype(np.float32) for d, form in self.forms.items()}

    @cached_property
    def _gradients(self) -> dict[int, Array]:
        first = len(self.forms[0]) - self.directions.shape[1]
        return {delay: 2 * half[:, first:] for delay, half in self._halves.items()}

    @cached_property
    def _sum(self) -> Array:
        terms = [np.einsum("ij,ij->i", half, self.inputs[d]) for d, half in self._halves.items()]
        return np.asarray(np.sum(terms, axis=0, dtype=float))

    @cached_property
    def _predicted(self) -> Array:
        if self.data.outcome.is_event:
            return np.asarray(expit(self._sum))
        return self._sum

    @cached_property
    def _weights(self) -> Array:
        """Gauss–Newton's weight for each row."""
        slopes = self._predicted * (1 - self._predicted) if self.data.outcome.is_event else 1.0
        return np.asarray(self._seen * slopes, np.float32)

    @cached_property
    def _loss(self) -> float:
        if self.data.outcome.is_event:
            return float((np.logaddexp(0, self._sum) - self.target * self._sum) @ self._seen)
        return float(self.residual**2 @ self._seen)

    def _better_forms(self) -> Self:
        root = np.sqrt(self._weights)[:, None]
        rows = np.flatnonzero(root > 1e-3)
        # Each product carries the root of its row's weight.
        design = np.hstack(
            [pairwise_products(g[rows] * np.sqrt(root[rows])) for g in self.inputs.values()],
            dtype=np.float32,
        )
        gram = (design.T @ design).astype(float)
        gram += np.diag(1e-5 * np.diag(gram) + 1e-3)
        upper, pull = np.triu_indices(len(self.forms[0])), self.residual * self._seen
        slopes = np.concatenate([((g.T * pull) @ g)[upper] for g in self.inputs.values()])
        changes = np.zeros((len(self.forms), *self.forms[0].shape))
        changes[:, *upper] = np.linalg.solve(gram, slopes).reshape(len(changes), -1) / 2
        change_at = dict(zip(self.inputs, changes + changes.mT, strict=True))
        tries = (
            self.with_forms({d: form + change_at[d] / 4**i for d, form in self.forms.items()})
            for i in range(3)
        )
        return next((each for each in tries if each._loss < self._loss), self)

    def _better_scale(self) -> Self:
        if self.data.outcome.is_event:
            return self
        scales = self.data.outcome.scales
        seen = scales[self._seen]
        target = scales @ regress(seen.T @ seen, seen.T @ self._sum[self._seen])
        if not (spread := target.std()) > 0:
            return self
        return self._same_inputs(replace(self, target=(target - target.mean()) / spread))

    def _better_directions(self, width: int) -> Self:
        """Take a damped Gauss–Newton step, by a few conjugate gradients."""
        signal, k = self.data.signal[:, :width], self.directions.shape[1]
        n_seen = np.count_nonzero(self._seen)
        # A change as long as the direction itself has to pay for its `width` free numbers.
        noise = 1.0 if self.data.outcome.is_event else self._loss / n_seen
        damping = noise * width / n_seen
        root = inverse_root(self.sensitivity + damping * np.eye(k)).astype(np.float32)
        terms = [(self.data.at(d)[0], each @ root) for d, each in self._gradients.items()]

        def pulled(values: Array) -> Array:
            total = np.zeros((len(signal), root.shape[1]), np.float32)
            for rows, gradient in terms:
                total[rows] += gradient * values[:, None]
            return np.asarray(signal.T @ total / n_seen).ravel()

        def curvature(flat: Array) -> Array:
            change = flat.reshape(width, -1).astype(np.float32)
            read = signal @ change
            moved = sum(np.einsum("ij,ij->i", read[rows], each) for rows, each in terms)
            return pulled(moved * self._weights) + damping * (change @ (root.T @ root)).ravel()

        slope = pulled((self.residual * self._seen).astype(np.float32))
        operator = LinearOperator((len(slope),) * 2, curvature, dtype=np.float32)
        change = np.zeros_like(self.directions)
        change[:width] = cg(operator, slope, rtol=0.1, maxiter=5)[0].reshape(width, -1) @ root.T
        tries = (self._along(self.directions + change / 4**i) for i in range(3))
        return next((each for each in tries if each._loss < self._loss), self)

    def _along(self, directions: Array) -> Self:
        basis, mixing = np.linalg.qr(directions)
        turn = block_diag(np.eye(len(self.forms[0]) - len(mixing)), mixing)
        forms = {delay: turn @ form @ turn.T for delay, form in self.forms.items()}
        return replace(self, directions=basis, forms=forms)
