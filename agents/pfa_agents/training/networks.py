"""The convolutional network of the ``cnn`` representation."""

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from torch import nn

SMALLEST_FOR_NATURE_CNN = 36  # pixels a side


class ImageNetwork(BaseFeaturesExtractor):
    """Scale a bounded image to [0, 1], and apply Stable-Baselines3's ``NatureCNN``.

    An image too small for that gets one 3×3 convolution of 16 channels and a layer of 128.
    """

    def __init__(self, observation_space: Box) -> None:
        channels, height, width = observation_space.shape
        is_small = min(height, width) < SMALLEST_FOR_NATURE_CNN
        super().__init__(observation_space, 128 if is_small else 512)
        low, high = float(observation_space.low.min()), float(observation_space.high.max())
        self._low, self._range = (low, high - low) if np.isfinite(high - low) else (0.0, 1.0)
        self.layers: nn.Module
        if is_small:
            self.layers = nn.Sequential(
                nn.Conv2d(channels, 16, 3, padding=1),
                nn.ReLU(),
                nn.Flatten(),
                nn.Linear(16 * height * width, self.features_dim),
                nn.ReLU(),
            )
        else:
            self.layers = NatureCNN(observation_space, self.features_dim, normalized_image=True)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return the features of a batch of images."""
        features: torch.Tensor = self.layers((images - self._low) / self._range)
        return features
