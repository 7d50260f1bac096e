"""The fit from end to end, the frozen model, and its stream of outputs."""
