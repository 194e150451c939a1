"""PyTorch's two ONNX exporters behind one signature."""

from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch

Inputs = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]
Axes = dict[str, dict[int, str]]  # tensor name -> dynamic axis -> its name


class Adapter(torch.nn.Module):
    """Gives a model the plain tensor arguments and results that the exporters need."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.call(*tensors)


def packaged(package: str, file: str) -> Path:
    """A data file of an installed package, which is not imported."""
    return Path(str(metadata.distribution(package).locate_file(file)))


def arrays(tensors: Tensors) -> Inputs:
    return {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}


def export(
    model: torch.nn.Module,
    path: Path,
    inputs: Tensors,
    outputs: list[str],
    axes: Axes | None = None,
    external_data: bool = False,
) -> Inputs:
    """Export through torch.export. A dynamic axis must be longer than 1 in `inputs`."""
    shapes = tuple((axes or {}).get(name) for name in inputs)
    if isinstance(model, Adapter):
        shapes = (shapes,)  # type: ignore[assignment]  # *tensors counts as one argument
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=shapes if axes else None,
        external_data=external_data,
        dynamo=True,
        verbose=False,
    )
    return arrays(inputs)


def trace(
    model: torch.nn.Module,
    path: Path,
    inputs: Tensors,
    outputs: list[str],
    axes: Axes | None = None,
) -> Inputs:
    """Export through the older, TorchScript exporter."""
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    return arrays(inputs)
