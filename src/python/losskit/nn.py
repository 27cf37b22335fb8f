"""The losses as modules. Each takes the arguments of its function in `losskit.functional`.

A parameter or weight given as a tensor becomes a buffer, and one given as a ``torch.nn.Parameter``
is trained. A ``weight`` passed to the call replaces the module's own.
"""

from numbers import Integral
from numbers import Real as RealNumber
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from losskit import functional as F
from losskit.functional import Real


class _Loss(torch.nn.Module):
    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __call__(
            self, input: Tensor, target: Tensor, weight: Tensor | None = None
        ) -> Tensor: ...

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings = list(settings)
        for name, value in settings.items():
            if isinstance(value, Tensor) and not isinstance(value, torch.nn.Parameter):
                self.register_buffer(name, value)
            elif isinstance(value, RealNumber) and not isinstance(value, bool):
                # TorchScript and torch.compile want Python's own numbers, not NumPy's.
                setattr(self, name, int(value) if isinstance(value, Integral) else float(value))
            else:
                setattr(self, name, value)

    def extra_repr(self) -> str:
        values = {name: getattr(self, name) for name in self._settings}
        return ", ".join(
            f"{name}={'<tensor>' if isinstance(value, Tensor) else repr(value)}"
            for name, value in values.items()
            if value is not None and value is not False
        )


class MseLoss(_Loss):
    """``r²``. See `losskit.functional.mse_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.mse_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class CategoricalCrossEntropyLoss(_Loss):
    """``-Σ t log y``. See `losskit.functional.categorical_cross_entropy_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.categorical_cross_entropy_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class BinaryCrossEntropyLoss(_Loss):
    """``-t log y - (1 - t) log(1 - y)``. See `losskit.functional.binary_cross_entropy_loss`."""

    def __init__(self, *, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(weight=weight, reduction=reduction)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.binary_cross_entropy_loss(
            input, target, self.weight if weight is None else weight, self.reduction
        )


class ZedmLoss(_Loss):
    """``-h² exp(-s/2h²)``. See `losskit.functional.zedm_loss`."""

    def __init__(
        self,
        h: Real = 2.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        shifted: bool = False,
    ) -> None:
        super().__init__(h=h, weight=weight, reduction=reduction, dim=dim, shifted=shifted)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.zedm_loss(
            input,
            target,
            self.h,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.shifted,
        )


class SmfLoss(_Loss):
    """``½ d^γ, d = (y₁ - y₂) - (t₁ - t₂)``. See `losskit.functional.smf_loss`."""

    def __init__(
        self,
        gamma: int = 2,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
    ) -> None:
        super().__init__(gamma=gamma, weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.smf_loss(
            input,
            target,
            self.gamma,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
        )


class MollerLoss(_Loss):
    """``½ exp(α(r² - β²))``. See `losskit.functional.moller_loss`."""

    def __init__(
        self,
        alpha: Real = 1.0,
        beta: Real = 0.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        shifted: bool = False,
    ) -> None:
        super().__init__(
            alpha=alpha, beta=beta, weight=weight, reduction=reduction, dim=dim, shifted=shifted
        )

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.moller_loss(
            input,
            target,
            self.alpha,
            self.beta,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.shifted,
        )


class ExpLoss(_Loss):
    """``τ exp(s/τ)``. See `losskit.functional.exp_loss`."""

    def __init__(
        self,
        tau: Real,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        shifted: bool = False,
    ) -> None:
        super().__init__(tau=tau, weight=weight, reduction=reduction, dim=dim, shifted=shifted)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.exp_loss(
            input,
            target,
            self.tau,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.shifted,
        )


class LogExpLoss(_Loss):
    """``τ log mean exp(s/τ)``. See `losskit.functional.log_exp_loss`."""

    def __init__(self, tau: Real, *, weight: Tensor | None = None, dim: int | None = None) -> None:
        super().__init__(tau=tau, weight=weight, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.log_exp_loss(
            input, target, self.tau, self.weight if weight is None else weight, self.dim
        )


class L2Loss(_Loss):
    """``r²/2``. See `losskit.functional.l2_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.l2_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class L1Loss(_Loss):
    """``|r|``. See `losskit.functional.l1_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.l1_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class FairLoss(_Loss):
    """``c²(|r|/c - log(1 + |r|/c))``. See `losskit.functional.fair_loss`."""

    def __init__(
        self,
        c: Real = 1.3998,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.fair_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class HuberLoss(_Loss):
    """``r²/2 up to δ, then δ(|r| - δ/2)``. See `losskit.functional.huber_loss`."""

    def __init__(
        self,
        delta: Real = 1.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(
            delta=delta, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
        )

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.huber_loss(
            input,
            target,
            self.delta,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class CauchyLoss(_Loss):
    """``(c²/2) log(1 + (r/c)²)``. See `losskit.functional.cauchy_loss`."""

    def __init__(
        self,
        c: Real = 2.3849,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.cauchy_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class GemanMcClureLoss(_Loss):
    """``(r²/2)/(1 + (r/c)²)``. See `losskit.functional.geman_mcclure_loss`."""

    def __init__(
        self,
        c: Real = 1.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.geman_mcclure_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class LmlsLoss(_Loss):
    """``log(1 + r²/2)``. See `losskit.functional.lmls_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.lmls_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class WelschLoss(_Loss):
    """``(c²/2)(1 - exp(-(r/c)²))``. See `losskit.functional.welsch_loss`."""

    def __init__(
        self,
        c: Real = 2.9846,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.welsch_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class TukeyLoss(_Loss):
    """``(c²/6)(1 - (1 - (r/c)²)³) up to c, then c²/6``. See `losskit.functional.tukey_loss`."""

    def __init__(
        self,
        c: Real = 4.6851,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.tukey_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class CharbonnierLoss(_Loss):
    """``c²(√(1 + (r/c)²) - 1)``. See `losskit.functional.charbonnier_loss`."""

    def __init__(
        self,
        c: Real = 1.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(c=c, weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.charbonnier_loss(
            input,
            target,
            self.c,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class LogCoshLoss(_Loss):
    """``log cosh r``. See `losskit.functional.log_cosh_loss`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", dim: int | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.log_cosh_loss(
            input, target, self.weight if weight is None else weight, self.reduction, self.dim
        )


class BarronLoss(_Loss):
    """``(b/α)(((r/scale)²/b + 1)^(α/2) - 1), b = |α-2|``. See `losskit.functional.barron_loss`."""

    def __init__(
        self,
        alpha: Real = 1.0,
        scale: Real = 1.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
        auto_scale: bool = False,
    ) -> None:
        super().__init__(
            alpha=alpha,
            scale=scale,
            weight=weight,
            reduction=reduction,
            dim=dim,
            auto_scale=auto_scale,
        )

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.barron_loss(
            input,
            target,
            self.alpha,
            self.scale,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
            self.auto_scale,
        )


class GceLoss(_Loss):
    """``Σ t (1 - y^q)/q``. See `losskit.functional.gce_loss`."""

    def __init__(
        self,
        q: Real = 0.7,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
    ) -> None:
        super().__init__(q=q, weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.gce_loss(
            input,
            target,
            self.q,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
        )


class SceLoss(_Loss):
    """``-Σ (α t log y + β y max(log t, -4))``. See `losskit.functional.sce_loss`."""

    def __init__(
        self,
        alpha: Real = 0.1,
        beta: Real = 1.0,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        dim: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, beta=beta, weight=weight, reduction=reduction, dim=dim)

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.sce_loss(
            input,
            target,
            self.alpha,
            self.beta,
            self.weight if weight is None else weight,
            self.reduction,
            self.dim,
        )


class AdaptiveBarronLoss(_Loss):
    """Barron's loss with a trained α and scale. See `losskit.functional.barron_likelihood`.

    Give its parameters to the optimiser with the model's. They start at 1.
    """

    def __init__(self, *, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(
            latent=torch.nn.Parameter(torch.zeros(2)), weight=weight, reduction=reduction
        )

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.barron_likelihood(
            input, target, self.latent, self.weight if weight is None else weight, self.reduction
        )

    def alpha_and_scale(self) -> tuple[float, float]:
        alpha, scale = torch.ops.losskit.barron_parameters(self.latent)
        return alpha.item(), scale.item()


class ClassificationLoss(_Loss):
    """``torch.nn.CrossEntropyLoss`` with any loss. See `losskit.functional.classification_loss`."""

    def __init__(
        self,
        loss: str = "ce",
        output: str = "softmax",
        *,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(
            loss=loss,
            output=output,
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            label_smoothing=float(label_smoothing),
        )

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.classification_loss(
            logits,
            labels,
            self.loss,
            self.output,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.label_smoothing,
        )
