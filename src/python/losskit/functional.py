"""The losses as functions. docs/losses.md is the reference.

They share these arguments:

``input``, ``target``
    Of equal shape; they are never broadcast. Any layout, device and real type.
parameters
    Numbers, or 0-d tensors. A tensor may require grad, and changes without a recompile.
``weight``
    Numbers or a bool mask: 0-d, or with the terms' rank and broadcasting to them. A zero weight
    removes its term, even a NaN.
``reduction``
    ``"none"``, ``"sum"``, ``"mean"`` (with weights, the sum over the sum of the weights) or
    ``"batchmean"`` (the sum over the size of dimension 0).
``dim``
    The axis of a sample's outputs. A function of one residual is then applied to the norm of each
    sample's residuals.
``auto_scale``
    Multiplies ``c``, ``delta`` or ``scale`` by the `mad_scale` of this batch's residuals, taken
    from 0, so that the default constants suit any units.
``shifted``
    Subtracts the value at a perfect fit, so that the loss is non-negative and keeps its digits.
"""

# mypy: disable-error-code="no-any-return"

from typing import Any

import torch
from torch import Tensor
from torch.jit import is_scripting  # type: ignore[attr-defined]

from losskit._library import ops

Real = float | int | Tensor

# Each function has a short way for the plain call, since every keyword costs the op 0.3 µs.


def _real(parameter: Real) -> Tensor:
    """TorchScript needs one type, and gets a tensor. Python keeps a number, which is faster."""
    if isinstance(parameter, Tensor):
        return parameter
    if is_scripting():
        return torch.full([], float(parameter), dtype=torch.float64)
    return float(parameter)  # type: ignore[return-value]


def _overload(op: Any, first: Real, second: Real | None = None) -> Any:
    """Names the one that takes tensor parameters. In a search for it, torch would print them for an
    error message, which is slow and waits for a GPU."""
    if second is not None and isinstance(second, Tensor):
        return op.Tensor_Tensor if isinstance(first, Tensor) else op.Scalar_Tensor
    if isinstance(first, Tensor):
        return op.Tensor if second is None else op.Tensor_Scalar
    return op


def mse_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Squared error.

    Each element has the term ``r²``, with ``r = target - input``. ``input``, ``target`` and the
    terms have one shape. With ``dim``, ``r`` is the norm along that axis, which the terms then
    lack.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 1 (with ``"batchmean"``), 13 and 16.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.mse_loss(input, target)
    return ops.mse_loss(input, target, weight=weight, reduction=reduction, dim=dim)


def categorical_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Cross-entropy of class probabilities. For logits, use `classification_loss`.

    Each sample has the term ``-Σ t log y``, with ``y`` the input and ``t`` the target. ``input``
    and ``target`` are ``[N, C]``, or of any equal shape with ``dim``. The terms are ``[N]``.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 5.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.categorical_cross_entropy_loss(input, target)
    return ops.categorical_cross_entropy_loss(
        input, target, weight=weight, reduction=reduction, dim=dim
    )


def binary_cross_entropy_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Cross-entropy of single probabilities. For logits, use `classification_loss`.

    Each element has the term ``-t log y - (1 - t) log(1 - y)``, with ``y`` the input and ``t`` the
    target. ``input``, ``target`` and the terms have one shape.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 14 and 17.
    """
    if weight is None and reduction == "mean":
        return ops.binary_cross_entropy_loss(input, target)
    return ops.binary_cross_entropy_loss(input, target, weight=weight, reduction=reduction)


def zedm_loss(
    input: Tensor,
    target: Tensor,
    h: Real = 2.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    shifted: bool = False,
) -> Tensor:
    """Zero-error density, negated because the paper maximises it.

    Each sample has the term ``-h² exp(-s/2h²)``, with ``r = target - input`` and ``s`` the sum of
    its squares over the outputs. ``input`` and ``target`` are ``[N, C]``, or of any equal shape
    with ``dim``. The terms are ``[N]``.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 12, 15 and 18.

    Args:
        h: The width of the kernel. Positive. ``s`` grows with the number of outputs, so ``h²`` must
            too.
    """
    op = ops.zedm_loss
    if not is_scripting():
        op = _overload(op, h)
    if weight is None and reduction == "mean" and dim is None and not shifted:
        return op(input, target, _real(h))
    return op(input, target, _real(h), weight=weight, reduction=reduction, dim=dim, shifted=shifted)


def smf_loss(
    input: Tensor,
    target: Tensor,
    gamma: int = 2,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """The simple monotonic error, of the margin between the true class and its best rival.

    Each sample has the term ``½ d^γ, d = (y₁ - y₂) - (t₁ - t₂)``, with ``y`` the input and ``t``
    the target. ``input`` and ``target`` are ``[N, C]``, or of any equal shape with ``dim``. The
    terms are ``[N]``.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 21 to 23, extended to more than two
    outputs.

    Args:
        gamma: Even, from 2 to 1024.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.smf_loss(input, target, gamma)
    return ops.smf_loss(input, target, gamma, weight=weight, reduction=reduction, dim=dim)


def moller_loss(
    input: Tensor,
    target: Tensor,
    alpha: Real = 1.0,
    beta: Real = 0.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    shifted: bool = False,
) -> Tensor:
    """Møller's exponential error.

    Each element has the term ``½ exp(α(r² - β²))``, with ``r = target - input``. ``input``,
    ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which
    the terms then lack.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 24 and 27.

    Args:
        alpha: The steepness. Positive.
        beta: Zero or positive. It only scales the loss, and makes no dead zone.
    """
    op = ops.moller_loss
    if not is_scripting():
        op = _overload(op, alpha, beta)
    if weight is None and reduction == "mean" and dim is None and not shifted:
        return op(input, target, _real(alpha), _real(beta))
    return op(
        input,
        target,
        _real(alpha),
        _real(beta),
        weight=weight,
        reduction=reduction,
        dim=dim,
        shifted=shifted,
    )


def exp_loss(
    input: Tensor,
    target: Tensor,
    tau: Real,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    shifted: bool = False,
) -> Tensor:
    """E_Exp, which spans Z-EDM (τ < 0), MSE (large ``abs(τ)``) and cross-entropy (τ > 0).

    Each sample has the term ``τ exp(s/τ)``, with ``r = target - input`` and ``s`` the sum of its
    squares over the outputs. ``input`` and ``target`` are ``[N, C]``, or of any equal shape with
    ``dim``. The terms are ``[N]``.

    Source: Silva, Marques de Sá and Alexandre (2008), eq. 25 and 26.

    Args:
        tau: Non-zero. τ < 0 plays down badly fitted samples and so resists label noise; τ > 0
            stresses them. ``s`` grows with the number of tanh or sigmoid outputs, so τ must too.
    """
    op = ops.exp_loss
    if not is_scripting():
        op = _overload(op, tau)
    if weight is None and reduction == "mean" and dim is None and not shifted:
        return op(input, target, _real(tau))
    return op(
        input, target, _real(tau), weight=weight, reduction=reduction, dim=dim, shifted=shifted
    )


def log_exp_loss(
    input: Tensor, target: Tensor, tau: Real, weight: Tensor | None = None, dim: int | None = None
) -> Tensor:
    """The minimiser and gradient direction of E_Exp, without its overflow.

    The batch has the one value ``τ log mean exp(s/τ)``, with ``r = target - input`` and ``s`` the
    sum of its squares over the outputs. ``input`` and ``target`` are ``[N, C]``, or of any equal
    shape with ``dim``. ``weight`` is ``[N]``.

    Source: the logarithm of Silva, Marques de Sá and Alexandre (2008), eq. 25.

    Args:
        tau: Non-zero. τ < 0 plays down badly fitted samples and so resists label noise; τ > 0
            stresses them. ``s`` grows with the number of tanh or sigmoid outputs, so τ must too.
    """
    op = ops.log_exp_loss
    if not is_scripting():
        op = _overload(op, tau)
    if weight is None and dim is None:
        return op(input, target, _real(tau))
    return op(input, target, _real(tau), weight=weight, dim=dim)


def l2_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Half the squared error.

    Each element has the term ``r²/2``, with ``r = target - input``. ``input``, ``target`` and the
    terms have one shape. With ``dim``, ``r`` is the norm along that axis, which the terms then
    lack.

    Source: Zahra, Essai and Abd Ellah, table 1.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.l2_loss(input, target)
    return ops.l2_loss(input, target, weight=weight, reduction=reduction, dim=dim)


def l1_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Absolute error.

    Each element has the term ``|r|``, with ``r = target - input``. ``input``, ``target`` and the
    terms have one shape. With ``dim``, ``r`` is the norm along that axis, which the terms then
    lack.

    Source: Zahra, Essai and Abd Ellah, table 1.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.l1_loss(input, target)
    return ops.l1_loss(input, target, weight=weight, reduction=reduction, dim=dim)


def fair_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 1.3998,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """A smooth, convex passage from quadratic to linear.

    Each element has the term ``c²(|r|/c - log(1 + |r|/c))``, with ``r = target - input``.
    ``input``, ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that
    axis, which the terms then lack.

    Source: Zahra, Essai and Abd Ellah, table 1.

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.fair_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def huber_loss(
    input: Tensor,
    target: Tensor,
    delta: Real = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """Quadratic near zero and linear beyond δ.

    Each element has the term ``r²/2 up to δ, then δ(|r| - δ/2)``, with ``r = target - input``.
    ``input``, ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that
    axis, which the terms then lack.

    Source: Zahra, Essai and Abd Ellah, table 1.

    Args:
        delta: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.huber_loss
    if not is_scripting():
        op = _overload(op, delta)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(delta))
    return op(
        input,
        target,
        _real(delta),
        weight=weight,
        reduction=reduction,
        dim=dim,
        auto_scale=auto_scale,
    )


def cauchy_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 2.3849,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """Logarithmic growth: a residual's influence falls beyond c.

    Each element has the term ``(c²/2) log(1 + (r/c)²)``, with ``r = target - input``. ``input``,
    ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which
    the terms then lack.

    Source: Zahra, Essai and Abd Ellah, table 1.

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.cauchy_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def geman_mcclure_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """Bounded: a gross outlier has no influence.

    Each element has the term ``(r²/2)/(1 + (r/c)²)``, with ``r = target - input``. ``input``,
    ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which
    the terms then lack.

    Source: Zahra, Essai and Abd Ellah, table 1, at ``c=1``.

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.geman_mcclure_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def lmls_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Least mean log squares.

    Each element has the term ``log(1 + r²/2)``, with ``r = target - input``. ``input``, ``target``
    and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which the terms
    then lack.

    Source: Zahra, Essai and Abd Ellah, table 1.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.lmls_loss(input, target)
    return ops.lmls_loss(input, target, weight=weight, reduction=reduction, dim=dim)


def welsch_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 2.9846,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """Bounded, with a Gaussian weight.

    Each element has the term ``(c²/2)(1 - exp(-(r/c)²))``, with ``r = target - input``. ``input``,
    ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which
    the terms then lack.

    Source: Dennis and Welsch (1978).

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.welsch_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def tukey_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 4.6851,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """The biweight: a residual beyond c has no influence at all.

    Each element has the term ``(c²/6)(1 - (1 - (r/c)²)³) up to c, then c²/6``, with ``r = target -
    input``. ``input``, ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm
    along that axis, which the terms then lack.

    Source: Beaton and Tukey (1974).

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.tukey_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def charbonnier_loss(
    input: Tensor,
    target: Tensor,
    c: Real = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """A smooth L1, also called pseudo-Huber.

    Each element has the term ``c²(√(1 + (r/c)²) - 1)``, with ``r = target - input``. ``input``,
    ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which
    the terms then lack.

    Source: Charbonnier et al. (1994).

    Args:
        c: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.charbonnier_loss
    if not is_scripting():
        op = _overload(op, c)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(c))
    return op(
        input, target, _real(c), weight=weight, reduction=reduction, dim=dim, auto_scale=auto_scale
    )


def log_cosh_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Quadratic near zero and linear far from it.

    Each element has the term ``log cosh r``, with ``r = target - input``. ``input``, ``target`` and
    the terms have one shape. With ``dim``, ``r`` is the norm along that axis, which the terms then
    lack.

    Source: as optax's ``log_cosh``.
    """
    if weight is None and reduction == "mean" and dim is None:
        return ops.log_cosh_loss(input, target)
    return ops.log_cosh_loss(input, target, weight=weight, reduction=reduction, dim=dim)


def barron_loss(
    input: Tensor,
    target: Tensor,
    alpha: Real = 1.0,
    scale: Real = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
    auto_scale: bool = False,
) -> Tensor:
    """A family that spans the M-estimators. To train its parameters, use `barron_likelihood`.

    Each element has the term ``(b/α)(((r/scale)²/b + 1)^(α/2) - 1), b = |α-2|``, with ``r = target
    - input``. ``input``, ``target`` and the terms have one shape. With ``dim``, ``r`` is the norm
    along that axis, which the terms then lack.

    Source: Barron (2019), eq. 1.

    Args:
        alpha: Any number or an infinity. 2 is L2, 1 Charbonnier's loss, 0 Cauchy's, -2 Geman and
            McClure's, and -∞ Welsch's.
        scale: The residual at which the loss leaves the parabola. Positive.
    """
    op = ops.barron_loss
    if not is_scripting():
        op = _overload(op, alpha, scale)
    if weight is None and reduction == "mean" and dim is None and not auto_scale:
        return op(input, target, _real(alpha), _real(scale))
    return op(
        input,
        target,
        _real(alpha),
        _real(scale),
        weight=weight,
        reduction=reduction,
        dim=dim,
        auto_scale=auto_scale,
    )


def gce_loss(
    input: Tensor,
    target: Tensor,
    q: Real = 0.7,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Generalised cross-entropy, for noisy labels. For logits, use `classification_loss`.

    Each sample has the term ``Σ t (1 - y^q)/q``, with ``y`` the input and ``t`` the target.
    ``input`` and ``target`` are ``[N, C]``, or of any equal shape with ``dim``. The terms are
    ``[N]``.

    Source: Zhang and Sabuncu (2018), eq. 6.

    Args:
        q: Positive. Near 0 it gives the cross-entropy, and 1 the absolute error.
    """
    op = ops.gce_loss
    if not is_scripting():
        op = _overload(op, q)
    if weight is None and reduction == "mean" and dim is None:
        return op(input, target, _real(q))
    return op(input, target, _real(q), weight=weight, reduction=reduction, dim=dim)


def sce_loss(
    input: Tensor,
    target: Tensor,
    alpha: Real = 0.1,
    beta: Real = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    dim: int | None = None,
) -> Tensor:
    """Symmetric cross-entropy, for noisy labels. For logits, use `classification_loss`.

    Each sample has the term ``-Σ (α t log y + β y max(log t, -4))``, with ``y`` the input and ``t``
    the target. ``input`` and ``target`` are ``[N, C]``, or of any equal shape with ``dim``. The
    terms are ``[N]``.

    Source: Wang et al. (2019).

    Args:
        alpha: The weight of the cross-entropy.
        beta: The weight of the reverse cross-entropy.
    """
    op = ops.sce_loss
    if not is_scripting():
        op = _overload(op, alpha, beta)
    if weight is None and reduction == "mean" and dim is None:
        return op(input, target, _real(alpha), _real(beta))
    return op(input, target, _real(alpha), _real(beta), weight=weight, reduction=reduction, dim=dim)


def classification_loss(
    logits: Tensor,
    labels: Tensor,
    loss: str = "ce",
    output: str = "softmax",
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """``F.cross_entropy`` with any loss. The activation and the labels' coding are fused with it.

    Args:
        logits: ``[N, C]`` or ``[N, C, ...]``. Two classes may share one sigmoid or tanh output.
        labels: Class indices ``[N]`` or ``[N, ...]``, or probabilities with the logits' shape.
        loss: A spec such as ``"gce:q=0.7"`` or ``"exp:tau=-2"``. ``"ce"`` is the cross-entropy that
            fits the output.
        output: ``"softmax"``, ``"sigmoid"``, or ``"tanh"`` with targets of ±1.
        weight: Of each class.
        ignore_index: A label that counts for nothing.
        reduction: With ``"none"``, a loss with a term per element gives the logits' shape.
        label_smoothing: The share of each label that is spread over all classes.
    """
    if weight is None and ignore_index == -100 and reduction == "mean" and label_smoothing == 0:
        return ops.classification_loss(logits, labels, loss, output=output)
    return ops.classification_loss(
        logits,
        labels,
        loss,
        output=output,
        reduction=reduction,
        weight=weight,
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
    )


def loss(
    input: Tensor, target: Tensor, spec: str, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """The loss that a spec such as ``"exp:tau=2"`` names."""
    return ops.loss(input, target, spec, weight=weight, reduction=reduction)


def barron_likelihood(
    input: Tensor,
    target: Tensor,
    latent: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`barron_loss` plus ``log(scale × Z(α))``: a likelihood, whose α and scale can be trained.

    ``latent``, of shape ``[2]``, holds them unconstrained; zeros stand for α = 1 and scale = 1.

    Source: Barron (2019), eq. 16 and 17.
    """
    return ops.barron_likelihood(input, target, latent, weight=weight, reduction=reduction)


def mad_scale(r: Tensor, weight: Tensor | None = None, center: bool = True) -> Tensor:
    """A robust standard deviation: 1.4826 times the median absolute deviation, as a 0-d tensor.

    It counts the residuals whose weight is not 0, from their median or, without ``center``, from 0.
    It has no gradient. Where it would be 0, it is 1.2533 times the mean absolute deviation, or 1.
    """
    return ops.mad_scale(r, weight, center=center)


def influence(r: Tensor, spec: str) -> Tensor:
    """ψ = dρ/dr for each residual, for the loss that a spec such as ``"cauchy:c=1"`` names."""
    return ops.influence(r, spec)


def irls_weight(r: Tensor, spec: str) -> Tensor:
    """ω = ψ/r, with its limit at 0: the weight of iteratively reweighted least squares."""
    return ops.irls_weight(r, spec)
