"""A model's whole step as one ONNX graph. Importing this needs the ``onnx`` package."""

from pfa_gym.model.export import images as images  # adds its stages to `translate`
from pfa_gym.model.export.graph import OPSET, Value, joined
from pfa_gym.model.export.step import StepGraph, Unchanged, write_model

__all__ = ["OPSET", "StepGraph", "Unchanged", "Value", "joined", "write_model"]
