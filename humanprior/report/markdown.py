"""A document as Markdown."""

from humanprior.report import formats
from humanprior.report.document import Block, Callout, Code, Picture, Section, Table


def _markdown_block(block: Block, figures: str) -> str:
    text = formats.markdown_text
    if isinstance(block, Table):
        cut = len(block.data) > block.limit
        note = f" The first {block.limit} of {len(block.data):,} rows are shown." if cut else ""
        return f"{text(block.caption)}{note}\n\n{formats.to_markdown(block, block.limit)}".rstrip()
    if isinstance(block, Picture):
        return f"![{block.name}]({figures}/{block.name}.png)\n\n{text(block.reading)}"
    if isinstance(block, Code):
        return f"{text(block.title)}:\n\n" + "\n".join(f"    {x}" for x in block.text.splitlines())
    return f"**{text(block.text)}**" if isinstance(block, Callout) else text(block)


def markdown(title: str, sections: list[Section], figures: str = "figures") -> str:
    parts = [f"# {formats.markdown_text(title)}"]
    for section in sections:
        parts += [f"## {section.title}", *(_markdown_block(b, figures) for b in section.blocks)]
    return "\n\n".join(parts) + "\n"
