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

    def __init__(self, state: dict[str, Tensor], activation: str, output: str) -> None:
        super().__init__()
        self.output = output
        self.layers = nn.Sequential()
        for layer in range(sum(name.startswith("weight") for name in state)):
            if layer > 0:
                self.layers.append(ACTIVATIONS[activation]())
            self.layers.append(_linear(state[f"weight{layer}"], state[f"bias{layer}"]))
        for name in "feature_mean", "feature_scale", "target_mean", "target_scale":
            self.register_buffer(name, state[name].clone())

    def forward(self, features: Tensor) -> Tensor:
        width = len(self.feature_mean)
        message = f"the model takes features of shape [N, {width}]"
        torch._assert(features.size(1) == width, message)  # type: ignore[no-untyped-call]
        standardized = (features.double() - self.feature_mean) / self.feature_scale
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


def plain_module(state: dict[str, Tensor], activation: str, output: str) -> nn.Module:
    # Tracing leaves no class of ours in it, so that its pickle loads without losskit.
    return torch.fx.symbolic_trace(_Network(state, activation, output)).eval()
