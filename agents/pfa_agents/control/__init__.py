"""Controllers that act with a model fitted to exploration, without reinforcement learning."""
