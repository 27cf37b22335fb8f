"""The text that each loss has in the wrappers and the reference. Formatters lay it out."""

import textwrap

from cards import Loss, Parameter

# Each option's type, its default, and the test that it has that default.
OPTIONS = {
    "weight": ("Tensor | None", "None", "weight is None"),
    "reduction": ("str", '"mean"', 'reduction == "mean"'),
    "dim": ("int | None", "None", "dim is None"),
}

OF_R = "with ``r = target - input``"
OF_S = f"{OF_R} and ``s`` the sum of its squares over the outputs"
OF_PAIR = "with ``y`` the input and ``t`` the target"
ONE_SHAPE = "``input``, ``target`` and the terms have one shape."
ROWS = "``input`` and ``target`` are ``[N, C]``, or of any equal shape with ``dim``."
NORM = "With ``dim``, ``r`` is the norm along that axis, which the terms then lack."
OF_SAMPLE = f"Each sample has the term ``{{}}``, {OF_PAIR}. {ROWS} The terms are ``[N]``."
SHAPES = {
    "residual": f"Each element has the term ``{{}}``, {OF_R}. {ONE_SHAPE} {NORM}",
    "pair": f"Each element has the term ``{{}}``, {OF_PAIR}. {ONE_SHAPE}",
    "summed_pair": OF_SAMPLE,
    "row": OF_SAMPLE,
    "squared_norm": OF_SAMPLE.replace(OF_PAIR, OF_S),
    "log_mean": f"The batch has the one value ``{{}}``, {OF_S}. {ROWS} ``weight`` is ``[N]``.",
}


def option(name: str) -> tuple[str, str, str]:
    return OPTIONS.get(name, ("bool", "False", f"not {name}"))


def fill(text: str, first: str, rest: str | None = None) -> str:
    return textwrap.fill(text, 100, initial_indent=first, subsequent_indent=rest or first)


def default(parameter: Parameter, point: bool = False) -> str:
    """With its equals sign, if there is one."""
    if parameter.default is None:
        return ""
    return f" = {float(parameter.default) if point else parameter.default}"


def python_signature(loss: Loss, separator: str = "") -> str:
    parameters = [
        f"{each.name}: Real{default(each, point=True)}"
        if each.type == "real"
        else f"{each.name}: int{default(each)}"
        for each in loss.parameters
    ]
    options = ["{}: {} = {}".format(name, *option(name)) for name in loss.options]
    return ", ".join(filter(None, [*parameters, separator, *options]))


def python_function(loss: Loss) -> str:
    paragraphs = [
        fill(loss.card["summary"], '    """', "    "),
        fill(SHAPES[loss.family].format(loss.card["term"]), "    "),
        fill(f"Source: {loss.card['source']}.", "    "),
    ]
    if loss.parameters:
        lines = (fill(f"{p.name}: {loss.card[p.name]}", 8 * " ", 12 * " ") for p in loss.parameters)
        paragraphs.append("\n".join(["    Args:", *lines]))
    body = ["\n\n".join(paragraphs), '    """']

    op = f"ops.{loss.name}_loss"
    if reals := [each.name for each in loss.parameters if each.type == "real"]:
        body += [f"    op = {op}", "    if not is_scripting():"]
        body += [f"        op = _overload(op, {', '.join(reals)})"]
        op = "op"
    given = [f"_real({p.name})" if p.name in reals else p.name for p in loss.parameters]

    def call(keywords: list[str]) -> str:
        return f"{op}({', '.join(['input', 'target', *given, *(f'{k}={k}' for k in keywords)])})"

    others = [name for name in loss.options if name != "reduction"]
    body.append(f"    if {' and '.join(option(name)[2] for name in others)}:")
    if "reduction" in loss.options:
        body += ['        if reduction == "mean":', f"            return {call([])}"]
        body.append(f"        return {call(['reduction'])}")
    else:
        body.append(f"        return {call([])}")
    body.append(f"    return {call(loss.options)}")
    signature = f"input: Tensor, target: Tensor, {python_signature(loss)}"
    return "\n".join([f"\ndef {loss.name}_loss({signature}) -> Tensor:", *body, "\n"])


def python_module(loss: Loss) -> str:
    names = [each.name for each in loss.parameters] + loss.options
    held = (f"self.{n}" + (" if weight is None else weight" * (n == "weight")) for n in names)
    summary = f'``{loss.card["term"]}``. See `losskit.functional.{loss.name}_loss`."""'
    docstring = fill(summary, '    """', "    ")
    return f"""
class {loss.struct}Loss(_Loss):
{docstring}

    def __init__(self, {python_signature(loss, "*")}) -> None:
        super().__init__({", ".join(f"{name}={name}" for name in names)})

    def forward(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return F.{loss.name}_loss(input, target, {", ".join(held)})

"""


def cpp_signature(loss: Loss, tensor: str, with_defaults: bool) -> str:
    parameters = [
        f"{'const Real&' if each.type == 'real' else 'std::int64_t'} {each.name}"
        + default(each) * with_defaults
        for each in loss.parameters
    ]
    operands = [f"const {tensor}& input", f"const {tensor}& target"]
    options = "const LossOptions& options" + " = {}" * with_defaults
    return f"{tensor} {loss.name}_loss({', '.join([*operands, *parameters, options])})"


def cpp_declaration(loss: Loss) -> str:
    unit = "the batch" if loss.family == "log_mean" else "sample" if loss.per_sample else "element"
    lines = [
        loss.card["summary"],
        f"For {'each ' * (unit != 'the batch')}{unit}: {loss.card['term']}",
    ]
    lines += [f"{each.name}: {loss.card[each.name]}" for each in loss.parameters]
    comment = "\n".join(fill(line.replace("``", "`"), "/// ") for line in lines)
    return f"\n{comment}\nLOSSKIT_API {cpp_signature(loss, 'at::Tensor', True)};\n"


def cpp_definition(loss: Loss) -> str:
    given = (
        p.name if p.type == "real" else f"static_cast<double>({p.name})" for p in loss.parameters
    )
    call = f'call_loss("{loss.name}", input, target, {{{", ".join(given)}}}, options)'
    return f"\n{cpp_signature(loss, 'Tensor', False)} {{\n  return {call};\n}}\n"


def cpp_module(loss: Loss) -> str:
    return f"using {loss.struct}Loss = Loss<formula::{loss.struct}>;"


def cpp_test_entry(loss: Loss) -> str:
    """Calls the function and the module, with 2 for each parameter that has no default."""
    required = ["2" for each in loss.parameters if each.default is None]
    function = f"losskit::{loss.name}_loss({', '.join(['y', 't', *required])})"
    module = f"through(nn::{loss.struct}Loss({', '.join(required)}))"
    return f'{{"{loss.name}", {{[](In y, In t) {{ return {function}; }}, {module}}}}},'


def reference_row(loss: Loss) -> str:
    def code(text: str) -> str:
        return "`" + text.replace("|", "\\|") + "`" if text else ""

    kind = "batch" if loss.family == "log_mean" else "sample" if loss.per_sample else "element"
    parameters = ", ".join(p.name + default(p).replace(" ", "") for p in loss.parameters)
    source = loss.card["source"].replace("Silva, Marques de Sá and Alexandre (2008)", "S")
    source = source.replace("Zahra, Essai and Abd Ellah", "Z").replace("``", "`")
    formulas = map(code, (parameters, loss.card["term"], loss.card["-∂/∂y"]))
    return f"| {' | '.join([code(loss.name), kind, *formulas, source])} |"
