"""Write a report: one self-contained page, Markdown, and each table and figure as a file."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from humanprior.core.ownership import check_output, replacing_own
from humanprior.experiments.results import Results
from humanprior.report import formats
from humanprior.report.contents import sections_of
from humanprior.report.document import Block, Code, Picture, Section, Table
from humanprior.report.drawing import render
from humanprior.report.folder import MARK, REPORT
from humanprior.report.provenance import Provenance, provenance_section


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
    return text(block)


def markdown(title: str, sections: list[Section], figures: str = "figures") -> str:
    parts = [f"# {formats.markdown_text(title)}"]
    for section in sections:
        parts += [f"## {section.title}", *(_markdown_block(b, figures) for b in section.blocks)]
    return "\n\n".join(parts) + "\n"


def _html(title: str, sections: list[Section], pngs: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    encoded = {name: base64.b64encode(png).decode() for name, png in pngs.items()}
    return page.render(
        title=title, sections=sections, pngs=encoded, kind=lambda x: type(x).__name__
    )


def write_report(results: Results, made: Provenance, folder: Path) -> None:
    check_output(folder, REPORT)
    title = f"Calibration report: {results.about.study}"
    sections = [*sections_of(results), provenance_section(made)]
    files: dict[str, str | bytes] = {MARK: "", "report.md": markdown(title, sections)}
    pngs = {}
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table):
            files[f"tables/{block.name}.csv"] = formats.to_csv(block)
            files[f"tables/{block.name}.md"] = formats.to_markdown(block)
            files[f"tables/{block.name}.tex"] = formats.to_latex(block)
        elif isinstance(block, Picture):
            drawn = render(block)
            files |= {f"figures/{block.name}.{kind}": data for kind, data in drawn.items()}
            pngs[block.name] = drawn["png"]
    files["index.html"] = _html(title, sections, pngs)
    with replacing_own(folder, REPORT) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content.encode() if isinstance(content, str) else content)
