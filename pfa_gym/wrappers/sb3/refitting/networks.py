"""Build an agent's policy for another observation space, and read what its networks say."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
    NatureCNN,
)
from torch import Tensor, nn

from pfa_gym.data.layout import Layout

_ACTORS = ("get_distribution", "actor", "q_net", "quantile_net")


class DenseExtractor(BaseFeaturesExtractor):
    """What is left of ``NatureCNN`` once features take the place of its convolutions.

    Saved agents name it by this module, so it must stay here.
    """

    def __init__(self, observation_space: spaces.Box, features_dim: int) -> None:
        super().__init__(observation_space, features_dim)
        self.linear = nn.Sequential(nn.Linear(observation_space.shape[0], features_dim), nn.ReLU())

    def forward(self, observations: Tensor) -> Any:
        """Return the hidden layer."""
        return self.linear(observations)


class Response(NamedTuple):
    """What a policy makes of a batch of observations.

    ``action`` is the expected action, or a DQN's advantages, and ``noise`` the variance of what it
    does around that. ``outputs`` are those of all its networks.
    """

    action: Tensor
    noise: Tensor
    outputs: list[Tensor]


def keywords_on_features(agent: BaseAlgorithm, layout: Layout) -> dict[str, Any]:
    """Return the ``policy_kwargs`` with which the agent's policy takes features."""
    policy: Any = agent.policy
    old = policy.features_extractor_class
    new: dict[str, Any] = {}
    if old is NatureCNN:
        extractor = next(each for each in policy.modules() if isinstance(each, NatureCNN))
        new = {
            "features_extractor_class": DenseExtractor,
            "features_extractor_kwargs": {"features_dim": extractor.features_dim},
            "net_arch": policy.net_arch,
        }
    elif old is CombinedExtractor and not layout.goals:
        new = {"features_extractor_class": FlattenExtractor, "features_extractor_kwargs": {}}
    elif old not in (FlattenExtractor, CombinedExtractor, DenseExtractor):
        raise _cannot_carry(agent, f"it has the features extractor {old.__name__}")
    return agent.policy_kwargs | new


def new_policy(agent: BaseAlgorithm, space: Space[Any], keywords: dict[str, Any]) -> Any:
    """Return an untrained policy of the agent's class."""
    if isinstance(agent.policy, ActorCriticPolicy):
        keywords = keywords | {"use_sde": agent.use_sde}
    policy = agent.policy_class(space, agent.action_space, agent.lr_schedule, **keywords)
    return policy.to(agent.device)


def entry_layers(agent: BaseAlgorithm, layout: Layout) -> list[str]:
    """Name the layers that read the observation, or raise a ValueError if not all are linear.

    They are those whose shape follows the observation's width.
    """
    if not any(hasattr(agent.policy, name) for name in _ACTORS):
        raise _cannot_carry(agent, "it is neither an actor-critic nor a Q-network")
    keywords = keywords_on_features(agent, layout)
    with torch.random.fork_rng():
        narrow, wide = (new_policy(agent, layout.output_space(n, ""), keywords) for n in (1, 2))
    ours, theirs, trained = narrow.state_dict(), wide.state_dict(), agent.policy.state_dict()
    entries = [name for name in ours if ours[name].shape != theirs[name].shape]
    for name in ours:
        layer = narrow.get_submodule(name.rpartition(".")[0])
        if isinstance(layer, nn.RNNBase | nn.modules.batchnorm._BatchNorm) or (
            name in entries and (not isinstance(layer, nn.Linear) or layer.bias is None)
        ):
            raise _cannot_carry(agent, f"{name} belongs to a {type(layer).__name__}")
        if name not in trained or (name not in entries and ours[name].shape != trained[name].shape):
            raise _cannot_carry(agent, f"its policy_kwargs do not give {name} its present shape")
    if not entries:
        raise _cannot_carry(agent, "none of its layers follows the observation's width")
    return [name.removesuffix(".weight") for name in entries]


def respond(policy: Any, observations: Any, actions: Tensor) -> Response:
    """Run every network of a policy. Critics judge the given actions."""
    if hasattr(policy, "get_distribution"):
        distribution = policy.get_distribution(observations)
        action, noise, outputs = _moments(policy, distribution)
        return Response(action, noise, [*outputs, policy.predict_values(observations)])
    responses, values = [], []
    for network in policy.children():
        if hasattr(network, "q_networks"):
            judged = network(observations, actions)
            values.append(torch.cat(list(judged), 1) if isinstance(judged, tuple) else judged)
        elif hasattr(network, "get_action_dist_params"):
            mean, log_std, more = network.get_action_dist_params(observations)
            distribution = network.action_dist.proba_distribution(mean, log_std, **more)
            responses.append(_moments(policy, distribution))
        elif isinstance(network, BaseModel):
            action = output = network(observations)
            if isinstance(policy.action_space, spaces.Discrete):
                action = output.reshape(len(output), -1, output.shape[-1]).mean(1)
                action = action - action.mean(1, keepdim=True)
            responses.append(Response(action, torch.zeros_like(action), [output, action]))
    outputs = [output for response in responses for output in response.outputs] + values
    return responses[0]._replace(outputs=[output.flatten(1) for output in outputs])


def _moments(policy: Any, distribution: Any) -> Response:
    parts = getattr(distribution, "distributions", None) or distribution.distribution
    if not isinstance(policy.action_space, spaces.Box):
        chances = [
            each.probs.flatten(1) for each in (parts if isinstance(parts, list) else [parts])
        ]
        action = torch.cat(chances, 1)
        return Response(action, action * (1 - action), [action])
    space = policy.action_space
    low, high = (parts.mean.new_tensor(np.ravel(bound)) for bound in (space.low, space.high))
    below, action, above = (
        value.tanh() if policy.squash_output else value.clamp(low, high)
        for value in (parts.mean - parts.stddev, parts.mean, parts.mean + parts.stddev)
    )
    return Response(action, ((above - below) / 2) ** 2, [parts.mean, parts.stddev])


def _cannot_carry(agent: BaseAlgorithm, reason: str) -> ValueError:
    return ValueError(
        f"This {type(agent.policy).__name__} cannot be carried over to new features: {reason}. "
        "Use MlpPolicy, CnnPolicy or MultiInputPolicy with their own extractors, or pass refits=()."
    )
