"""Rebuilds a trained model from torch's own layers."""

import torch
from torch import Tensor, nn

ACTIVATIONS = {"tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "relu": nn.ReLU, "gelu": nn.GELU}


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.load_state_dict({"weight": weight.clone(), "bias": bias.clone()}, assign=True)
    return layer


class _Network(nn.Module):
    """Mirrors the C++ Mlp's forward."""

    feature_mean: Tensor
    feature_scale: Tensor
    target_mean: Tensor
    target_scale: Tensor
    input_source: Tensor
    input_code: Tensor

    def __init__(
        self, state: dict[str, Tensor], width: int, activation: str, output: str, fills: bool
    ) -> None:
        super().__init__()
        self.width, self.output, self.fills = width, output, fills
        self.layers = nn.Sequential()
        for layer in range(sum(name.startswith("weight") for name in state)):
            if layer > 0:
                self.layers.append(ACTIVATIONS[activation]())
            self.layers.append(_linear(state[f"weight{layer}"], state[f"bias{layer}"]))
        for name in _Network.__annotations__:
            self.register_buffer(name, state[name].clone())

    def forward(self, features: Tensor) -> Tensor:
        message = f"the model takes features of shape [N, {self.width}]"
        torch._assert(features.size(1) == self.width, message)
        inputs = features.double()
        if len(self.input_source) > 0:
            inputs = inputs.index_select(1, self.input_source)
            is_kept = inputs.isnan() | (inputs.new_zeros(()) > self.input_code)
            inputs = torch.where(is_kept, inputs, (inputs == self.input_code).double())
        standardized = (inputs - self.feature_mean) / self.feature_scale
        if self.fills:
            standardized = torch.where(standardized.isnan(), 0, standardized)
        logits: Tensor = self.layers(standardized.type_as(self.layers[0].weight))  # type: ignore[arg-type]
        if self.output == "linear":
            # The product gives the type: that of floating-point features, else float32.
            return (logits * self.target_scale + self.target_mean).type_as(features * 1.0)
        if self.output == "tanh":
            logits = 2 * logits
        if len(self.target_mean) == 1:
            logits = torch.cat([-logits, logits], 1)
        if self.output != "softmax":
            logits = nn.functional.logsigmoid(logits)
        return logits.softmax(1)


def plain_module(
    state: dict[str, Tensor], width: int, activation: str, output: str, fills: bool
) -> nn.Module:
    # Tracing leaves no class of ours in it, so that its pickle loads without losskit.
    return torch.fx.symbolic_trace(_Network(state, width, activation, output, fills)).eval()
