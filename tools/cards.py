"""Reads the listed losses: their declarations from the compiler, and their prose from the card.

A card is the comment above a formula's struct. It has a summary, and then the fields `term`,
`-∂/∂y` and `source`, and one for each parameter that is not a flag.
"""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
FORMULAS = ROOT / "include/losskit/formula"


@dataclass
class Parameter:
    name: str
    type: str  # "real", "int" or "bool"
    is_scale: bool
    default: float | None = None


@dataclass
class Loss:
    name: str
    family: str
    parameters: list[Parameter]  # without the flags
    flags: list[str]
    struct: str
    card: dict[str, str]

    @property
    def per_sample(self) -> bool:
        return self.family not in ("residual", "pair")

    @property
    def options(self) -> list[str]:
        """The op's keywords, in its order."""
        applies = {
            "weight": True,
            "reduction": self.family != "log_mean",
            "dim": self.family != "pair",
            "auto_scale": any(each.is_scale for each in self.parameters),
        }
        return [name for name in applies if applies[name]] + self.flags


def listed_headers() -> list[Path]:
    """Those that define the structs in list.h."""
    listing = (FORMULAS / "list.h").read_text().partition("using AllLosses")[2]
    structs = "|".join(re.findall(r"[A-Z]\w*", listing.replace("List<", "")))
    headers = sorted(FORMULAS.glob("*.h"))
    return [
        each for each in headers if re.search(rf"^struct ({structs})\b", each.read_text(), re.M)
    ]


def read_card(name: str, parameters: list[Parameter]) -> tuple[str, dict[str, str]]:
    """The name of the loss's struct, and the fields of its card."""
    pattern = rf'((?:^///.*\n)*)struct (\w+)[^;]*? name = "{name}";'
    for header in listed_headers():
        if found := re.search(pattern, header.read_text(), re.M):
            text = found[1].partition("///\n")[0].replace("///", "")
            summary, *fields = (" ".join(each.split()) for each in re.split(r"\n   (\S+): ", text))
            card = dict(zip(fields[::2], fields[1::2], strict=True), summary=summary)
            for field in "term", "-∂/∂y", "source", *(each.name for each in parameters):
                if field not in card:
                    raise SystemExit(f"{header}: the comment above {found[2]} lacks '{field}:'")
            return found[2], card
    raise SystemExit(f'no struct in {FORMULAS} starts with name = "{name}"')


def read_losses() -> list[Loss]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "catalog")
        flags = ["-std=c++20", f"-I{ROOT / 'include'}", f"-o{program}"]
        subprocess.run(
            [os.environ.get("CXX", "c++"), *flags, ROOT / "tools/catalog.cpp"], check=True
        )
        lines = subprocess.check_output([program], text=True).splitlines()
    losses = []
    for entry in map(json.loads, lines):
        declared = [Parameter(**each) for each in entry["parameters"]]
        parameters = [each for each in declared if each.type != "bool"]
        flags = [each.name for each in declared if each.type == "bool"]
        if len(parameters) > 2:
            raise SystemExit(f"{entry['name']}: the wrappers take at most two parameters")
        struct, card = read_card(entry["name"], parameters)
        losses.append(Loss(entry["name"], entry["family"], parameters, flags, struct, card))
    return losses
