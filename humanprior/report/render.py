"""Write a report: one self-contained page, Markdown, each table, and the page's figures."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from humanprior.calibrators.estimator import Estimator
from humanprior.data.questions import Questions
from humanprior.io.ownership import check_output, replacing_own
from humanprior.report import formats
from humanprior.report.advice import Shipped
from humanprior.report.contents import CONTENTS, Contents, page_of, sections_of
from humanprior.report.document import Callout, Code, Links, Picture, ReportTable, Section
from humanprior.report.drawing import render
from humanprior.report.folder import CALIBRATOR, LABEL, REPORT
from humanprior.report.formats import markdown
from humanprior.report.provenance import Provenance, provenance_section
from humanprior.study.experiments.results import Results
from humanprior.study.parallel import run_all


def _html(title: str, sections: list[Section], pngs: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    encoded = {name: base64.b64encode(png).decode() for name, png in pngs.items()}
    # The template has a macro for each of these classes, and fails on a block of any other.
    kinds = {
        "text": str,
        "table": ReportTable,
        "picture": Picture,
        "callout": Callout,
        "code": Code,
        "links": Links,
    }
    return page.render(title=title, sections=sections, pngs=encoded, kinds=kinds, type=type)


def write_report(
    results: Results,
    made: Provenance,
    folder: Path,
    shipped: Shipped | None = None,
    calibrator: Estimator | None = None,
    contents: Contents = CONTENTS,
) -> None:
    """The report points to `shipped`. A `calibrator` is saved in the report's own folder."""
    check_output(folder, REPORT)
    title = f"Calibration report: {results.about.study}"
    sections = [*sections_of(results, shipped, contents), provenance_section(made)]
    page = page_of(sections)
    files: dict[str, str | bytes] = {LABEL: "", "report.md": markdown(title, page)}
    for table in (table for section in sections for table in section.tables):
        files[f"tables/{table.name}.csv"] = formats.to_csv(table)
        files[f"tables/{table.name}.md"] = formats.to_markdown(table)
        files[f"tables/{table.name}.tex"] = formats.to_latex(table)
    blocks = [block for section in page for block in section.blocks]
    pictures, pngs = [block for block in blocks if isinstance(block, Picture)], {}
    every = run_all("Drawing", render, [(picture,) for picture in pictures])
    for picture, drawn in zip(pictures, every, strict=True):
        files |= {f"figures/{picture.name}.{kind}": data for kind, data in drawn.items()}
        pngs[picture.name] = drawn["png"]
    files["index.html"] = _html(title, page, pngs)
    with replacing_own(folder, REPORT) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if calibrator is not None:
            calibrator.save(draft / CALIBRATOR)


def write_index(folder: Path, headlines: Questions[str], shipped: Shipped) -> None:
    """Write the page that leads to each question's report, in the folders inside this one."""
    title, sections = "Calibration report", []
    for (name, headline), own in zip(
        headlines.parts.items(), headlines.folders().parts.values(), strict=True
    ):
        links = Links("Its figures and findings are in", {"its own report": f"{own}/index.html"})
        sections.append(Section(name, [headline, links]))
    use = Code("One file holds every question's calibrator", shipped.command, folded=False)
    sections.append(Section("How to use it", [use]))
    files = {
        LABEL: "",
        "report.md": markdown(title, sections),
        "index.html": _html(title, sections, {}),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
