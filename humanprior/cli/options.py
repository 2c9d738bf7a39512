"""Options that several commands share."""

import json
from typing import Annotated, Any

from typer import Option

from humanprior.errors import InputError


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text, show_default=False)


Logits = Annotated[str | None, _file("Logits, rows × classes.")]
Probs = Annotated[str | None, _file("Probabilities, in place of --logits.")]
Labels = Annotated[str | None, _file("The true class of each row.")]
Votes = Annotated[str | None, _file("People's votes on each row.")]
Features = Annotated[str | None, _file("Embeddings, rows × dimensions.")]
PriorFile = Annotated[str | None, _file("A saved prior, or a plain K×K array.")]
Target = Annotated[str | None, Option(help="votes or labels. By default votes, where given.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting; may be repeated.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or []:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        try:
            settings[name] = json.loads(text)
        except ValueError:
            settings[name] = text
    return settings
