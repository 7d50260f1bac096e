"""Make a policy that does on new features what the agent's does on its present input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from pfa_gym.analysis.linalg import regress
from pfa_gym.data.layout import Layout
from pfa_gym.data.spaces import AnyArray
from pfa_gym.wrappers.sb3.refitting.networks import (
    entry_layers,
    keywords_on_features,
    new_policy,
    respond,
)

Inputs = Callable[[AnyArray], Any]
"""The observations that a policy would have got at some recorded steps."""

_RIDGE = 1e-4
_CHUNK = 1024
_BATCH, _UPDATES, _RATE = 256, 150, 2e-3
_NEGLIGIBLE = 0.005


class Carried(NamedTuple):
    """A policy on new features.

    ``change`` is the old expected action less the new one at each step, and ``lost`` its greatest
    held-out share of an action's variance. ``lasting`` is the part that lasts to the next step.
    """

    policy: Any
    keywords: dict[str, Any]
    change: AnyArray
    lost: float
    lasting: float


class _Trace(NamedTuple):
    """A policy's response at every step, and what went into and came out of its entry layers."""

    action: Tensor
    noise: Tensor
    outputs: list[Tensor]
    entries: list[Tensor]


def carried(
    agent: BaseAlgorithm,
    layout: Layout,
    space: Space[Any],
    inputs: tuple[Inputs, Inputs],
    held_out: AnyArray,
    renew: bool,
) -> Carried:
    """Return the agent's policy for a new space, with its optimisers' state.

    Each layer that reads the observation is fitted by least squares to give what it gave before,
    which is exact if the old input is linear in the new. Otherwise all networks are then tuned to
    give their old outputs. ``inputs`` are the old and the new ones at the same steps.

    With ``renew``, fresh random weights replace the variance that those layers lose. A young
    network on hundreds of channels would otherwise be left with tiny weights on a few.
    """
    names, keywords = entry_layers(agent, layout), keywords_on_features(agent, layout)
    train = np.flatnonzero(~held_out)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        # Running a policy changes the state of its distributions, so a twin stands in for it.
        old = new_policy(agent, agent.observation_space, agent.policy_kwargs)
        old.load_state_dict(agent.policy.state_dict())
        new = new_policy(agent, space, keywords)
        trained, fresh = old.state_dict(), new.state_dict()
        inner = [name for name in fresh if name.rpartition(".")[0] not in names]
        new.load_state_dict({name: trained[name] for name in inner}, strict=False)

        width = spaces.flatdim(agent.action_space)
        actions = 2 * torch.rand(len(held_out), width, device=agent.device) - 1
        wanted = _trace(old, inputs[0], actions, names, side=1)
        given = _trace(new, inputs[1], actions, names, side=0)
        misfits = [
            _fit_layer(new.get_submodule(name), reads[train], gave[train], renew)
            for name, reads, gave in zip(names, given.entries, wanted.entries, strict=True)
        ]
        if max(misfits) > _NEGLIGIBLE:
            _tune(new, inputs[1], actions, train, wanted)
        change = (wanted.action - _trace(new, inputs[1], actions).action).cpu().numpy()
    _copy_training_state(agent.policy, new, names)
    variance = (wanted.action.var(0) + wanted.noise.mean(0)).cpu().numpy()
    unseen = change[held_out] / np.sqrt(np.maximum(variance, variance.mean() + 1e-12))
    lost, lasting = (float(each.mean(0).max()) for each in (unseen**2, unseen[1:] * unseen[:-1]))
    return Carried(new, keywords, change, lost, lasting)


@torch.no_grad()
def _trace(
    policy: Any,
    inputs: Inputs,
    actions: Tensor,
    names: list[str] | None = None,
    side: int = 0,
) -> _Trace:
    """Run a policy, and keep the named layers' inputs (side 0) or their outputs (side 1)."""
    policy.set_training_mode(False)
    layers = [policy.get_submodule(name) for name in names or ()]
    seen: dict[Any, Tensor] = {}
    hooks = [
        layer.register_forward_hook(lambda layer, x, y: seen.update({layer: (x[0], y)[side]}))
        for layer in layers
    ]
    parts = []
    for chunk in np.array_split(np.arange(len(actions)), -(-len(actions) // _CHUNK)):
        response = respond(policy, policy.obs_to_tensor(inputs(chunk))[0], actions[chunk])
        parts.append([*response[:2], *response.outputs, *(seen[layer] for layer in layers)])
    for hook in hooks:
        hook.remove()
    action, noise, *rest = (torch.cat(each) for each in zip(*parts, strict=True))
    n_outputs = len(rest) - len(layers)
    return _Trace(action, noise, rest[:n_outputs], rest[n_outputs:])


@torch.no_grad()
def _fit_layer(layer: Any, reads: Tensor, gave: Tensor, renew: bool) -> float:
    """Set a linear layer by least squares, and return the share of variance that it misses."""
    x, y = reads - reads.mean(0), gave - gave.mean(0)
    gram, cross = (x.T @ x).double().cpu().numpy(), (x.T @ y).double().cpu().numpy()
    weights = layer.weight.new_tensor(regress(gram + _RIDGE * np.diag(np.diag(gram)), cross).T)
    missed = ((y - x @ weights.T) ** 2).sum()
    if renew:
        weights += layer.weight * (missed / ((x @ layer.weight.T) ** 2).sum().clamp(1e-12)).sqrt()
    layer.weight.copy_(weights)
    layer.bias.copy_(gave.mean(0) - weights @ reads.mean(0))
    return float(missed / (y**2).sum().clamp(1e-12))


def _tune(policy: Any, inputs: Inputs, actions: Tensor, rows: AnyArray, wanted: _Trace) -> None:
    """Train a policy's networks to give the wanted outputs. One that is constant is right."""
    variances = [float(output.var(0).mean()) for output in wanted.outputs]
    variances[0] += float(wanted.noise.mean())
    optimizer = torch.optim.Adam(policy.parameters(), _RATE, fused=True)
    for update in range(_UPDATES):
        progress = (update + 1) / _UPDATES
        optimizer.param_groups[0]["lr"] = _RATE * min(10 * progress, 1 - progress)
        picks = rows[torch.randint(len(rows), (_BATCH,)).numpy()]
        seen = policy.obs_to_tensor(inputs(picks))[0]
        outputs = respond(policy, seen, actions[picks]).outputs
        errors: Any = sum(
            ((output - target[picks]) ** 2).mean() / variance
            for output, target, variance in zip(outputs, wanted.outputs, variances, strict=True)
            if variance > 1e-10
        )
        if not torch.is_tensor(errors):
            return
        torch.autograd.backward(errors)
        optimizer.step()
        optimizer.zero_grad()


def _copy_training_state(old: Any, new: Any, entries: list[str]) -> None:
    """Copy the optimisers' moments. An entry layer's new weights get the mean of their unit's."""
    olds = dict(old.named_parameters(remove_duplicate=False))
    names = {parameter: name for name, parameter in new.named_parameters()}
    for parameter, name in names.items():
        parameter.requires_grad_(olds[name].requires_grad)
    for path, module in new.named_modules():
        if (optimizer := vars(module).get("optimizer")) is None:
            continue
        source = old.get_submodule(path).optimizer
        for group, settings in zip(optimizer.param_groups, source.param_groups, strict=True):
            group.update({key: value for key, value in settings.items() if key != "params"})
            for parameter in group["params"]:
                is_entry = names[parameter].removesuffix(".weight") in entries
                for key, value in source.state.get(olds[names[parameter]], {}).items():
                    if torch.is_tensor(value) and value.ndim == 2 and is_entry:
                        value = value.mean(1, keepdim=True).expand_as(parameter).contiguous()
                    optimizer.state[parameter][key] = value
