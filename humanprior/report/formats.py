"""Write a table as CSV, Markdown, LaTeX or terminal text, and a whole report as Markdown.

A user's text stays text in each.
"""

import re
from urllib.parse import quote

from humanprior.io.tables import defuse
from humanprior.report.document import Callout, Code, Element, Links, Picture, ReportTable, Section

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "→": r"$\rightarrow$",
    "′": "$'$",
    "ŷ": r"$\hat{y}$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
    "δ": r"$\delta$",
    "ε": r"$\varepsilon$",
    "τ": r"$\tau$",
}


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def markdown_text(text: str) -> str:
    # An underscore within a word, or a bracket that opens no link, needs no escape.
    special = r"[\\`*<>|$&~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-](?=\s)"
    return re.sub(special, lambda found: "\\" + found[0], _one_line(text))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _grid(table: ReportTable) -> list[list[str]]:
    header = [column.title for column in table.columns]
    return [header, *([text for text, _ in row] for row in table.cells())]


def to_csv(table: ReportTable) -> str:
    """Write every row and column, with the numbers unrounded."""
    safe = table.data.map(lambda value: defuse(value) if isinstance(value, str) else value)
    return safe.rename(columns=defuse).to_csv(index=False, lineterminator="\n")


def to_markdown(table: ReportTable) -> str:
    header, *rows = ([markdown_text(text) for text in row] for row in _grid(table))
    rule = ["--:" if column.spec else "---" for column in table.columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def to_latex(table: ReportTable) -> str:
    header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in _grid(table))
    align = "".join("r" if column.spec else "l" for column in table.columns)
    lines = [rf"\begin{{tabular}}{{{align}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def to_terminal(table: ReportTable) -> str:
    grid = [[_one_line(text) for text in row] for row in _grid(table)]
    widths = [max(map(len, texts)) for texts in zip(*grid, strict=True)]
    aligns = [">" if column.spec else "<" for column in table.columns]
    return "\n".join(
        "  ".join(f"{text:{a}{w}}" for text, a, w in zip(row, aligns, widths, strict=True)).rstrip()
        for row in grid
    )


def _markdown_block(block: Element, figures: str) -> str:
    text = markdown_text
    if isinstance(block, ReportTable):
        return f"{text(block.caption)}\n\n{to_markdown(block)}".rstrip()
    if isinstance(block, Links):
        links = (f"[{text(label)}]({quote(path)})" for label, path in block.paths.items())
        return f"{text(block.text)} {', '.join(links)}."
    if isinstance(block, Picture):
        return f"![{block.name}]({figures}/{block.name}.png)\n\n{text(block.reading)}"
    if isinstance(block, Code):
        return f"{text(block.title)}:\n\n" + "\n".join(f"    {x}" for x in block.text.splitlines())
    return f"**{text(block.text)}**" if isinstance(block, Callout) else text(block)


def markdown(title: str, sections: list[Section], figures: str = "figures") -> str:
    parts = [f"# {markdown_text(title)}"]
    for section in sections:
        parts += [f"## {section.title}", *(_markdown_block(b, figures) for b in section.blocks)]
    return "\n\n".join(parts) + "\n"
