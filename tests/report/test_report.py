import csv
import json
import os
import re
import shutil
from dataclasses import replace

import jinja2
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from ruamel.yaml import YAML

from humanprior.cli.main import main
from humanprior.core.findings import CalibrationWarning, quietly
from humanprior.crowd.intake import make_sample
from humanprior.io.ownership import replacing_own
from humanprior.io.settings import read_yaml
from humanprior.paper import claims, sweeps
from humanprior.paper.sections import claims as claims_section
from humanprior.report import drawing, render
from humanprior.report.contents import page_of
from humanprior.report.document import Picture, ReportTable, Section, TableColumn
from humanprior.report.folder import REPORT
from humanprior.report.formats import markdown
from humanprior.study.experiments import conformal
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from tests.experiments.small_study import METHODS
from tests.helpers import ROOT, contents, simulate

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

NAMES = ["<script>alert(1)</script>", "=1+1", "a_b%", "$x$", r"$\frac{$ | [a](b)"]
GROUPS = {"<b>first</b>": NAMES[:2], "<b>rest</b>": NAMES[2:]}


def compare(
    folder, world, flags, names=None, methods=("temperature", "hpc", "auto", "auto-other"), **more
):
    shipped = read_yaml(ROOT / "params.yaml")
    params = {
        "split": shipped["split"] | {"seeds": [1, 2]},
        "tune": shipped["tune"]
        | {"methods": {name: shipped["tune"]["methods"][name] for name in methods}},
        "timing": {"batches": [32], "classes": [10]},
    } | more
    YAML().dump(params, folder / "params.yaml")
    arguments = ["compare", f"--params={folder / 'params.yaml'}", f"--out={folder / 'report'}"]
    for flag in flags:
        np.save(folder / flag, getattr(world, flag))
        arguments.append(f"--{flag}={folder / flag}.npy")
    if names:
        (folder / "names.txt").write_text("\n".join(names))
        arguments.append(f"--classes={folder / 'names.txt'}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        main(arguments)
    return folder / "report"


@pytest.fixture(scope="module")
def report(tmp_path_factory, data):
    return compare(
        tmp_path_factory.mktemp("report"),
        data,
        ("logits", "labels", "votes", "features"),
        NAMES,
        groups=GROUPS,
        methods=("temperature", "hpc", "hpc-product", "auto", "auto-other"),
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_works_offline_in_chromium_and_sorts(report, browser, tmp_path, width):
    alone = shutil.copy(report / "index.html", tmp_path)
    page, noise, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: noise.append(message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"file://{alone}")

    def losses():
        return [
            float(text.split()[0])
            for text in page.locator("#table-main td:nth-child(3)").all_inner_texts()
        ]

    assert losses() != sorted(losses())
    for descending in (False, True):
        page.locator("#table-main th").nth(2).click()
        assert losses() == sorted(losses(), reverse=descending)
    groups = page.locator("#table-group-gaps td:nth-child(2)").all_text_contents()
    assert groups
    assert set(groups) <= set(GROUPS)
    assert page.locator("b").count() == 0
    assert "(recommended)" in page.locator("tr.marked").inner_text()
    assert page.locator("script").count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert all(page.locator(link).count() for link in links if link.startswith("#"))
    assert {report / link for link in links if link[0] != "#"} == set(report.glob("tables/*.csv"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not noise
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]


def test_names_stay_text_in_csv_latex_and_markdown(report):
    with (report / "tables/classes.csv").open(newline="") as file:
        assert {row["class"] for row in csv.DictReader(file)} == {*NAMES, "'=1+1"} - {"=1+1"}
    latex, table = ((report / f"tables/classes.{kind}").read_text() for kind in ("tex", "md"))
    for text in (
        r"\textless{}script\textgreater{}",
        r"a\_b\%",
        r"\$x\$",
        r"\$\textbackslash{}frac\{\$ \textbar{}",
    ):
        assert text in latex
    for text in (r"\<script\>", r"\$x\$", r"\| [a\](b)"):
        assert text in table
    assert all(path.read_text().isascii() for path in (report / "tables").glob("*.tex"))


def test_names_stay_text_in_plots():
    drawn = []

    def draw(figure: Figure):
        drawing.heat_map(figure.subplots(), np.eye(2), NAMES[3:], NAMES[3:], ".0f")
        drawn.append(figure)

    assert drawing.render(Picture("test", "", draw))["pdf"].startswith(b"%PDF")
    labels = [text for text in drawn[0].findobj(Text) if text.get_text() == "$x$"]
    assert labels
    assert not any(label.get_parse_math() for label in labels)


def test_it_recommends_one_method_and_writes_every_format(report):
    text = (report / "report.md").read_text()
    assert text.count("to the votes of people, use ") == text.count("(recommended)") == 1
    assert f"humanprior apply {report.name}/calibrator.hpc --logits" in text
    assert not [word for word in ("paper", "make run", "params.yaml") if word in text]
    for folder, kinds in {"tables": {".csv", ".md", ".tex"}, "figures": {".png", ".pdf"}}.items():
        files = list((report / folder).iterdir())
        assert len(files) == len({file.stem for file in files}) * len(kinds)
        assert {file.suffix for file in files} == kinds
    main_table = pd.read_csv(report / "tables/main.csv", index_col="method")
    assert (
        0
        < main_table.loc["hpc", "low"]
        < main_table.loc["hpc", "gain"]
        < main_table.loc["hpc", "high"]
    )


def on_page(report, table):
    """Return the heading and the rows of a table on the page."""
    found = (report / "index.html").read_text().split(f'id="table-{table}"')[1]
    heading, *rows = found.partition("</table>")[0].split("<tr")[1:]
    return heading, rows


def test_the_page_leaves_to_the_files_what_does_not_bear_on_the_decision(report):
    for name in ("index.html", "report.md"):
        assert "hpc-product" not in (report / name).read_text().partition("Params")[0]
    assert "seeds" not in on_page(report, "main")[0]
    whole = pd.read_csv(report / "tables/main.csv", index_col="method")
    assert 0 <= whole.loc["hpc-product", "p_value"] <= 1
    assert "hpc-product" in (report / "tables/main.tex").read_text()
    assert 2 <= len(on_page(report, "conformal")[1]) <= 6
    assert len(pd.read_csv(report / "tables/conformal-all.csv")) > 30
    (timed,) = on_page(report, "timing")[1]
    assert f'data-value="{len(NAMES)}"' in timed
    assert set(pd.read_csv(report / "tables/timing.csv")["classes"]) == {len(NAMES), 10}
    drawn = len(list(report.glob("figures/*.png")))
    assert drawn == (report / "index.html").read_text().count("<img")


def test_a_cut_table_says_so_and_a_section_with_nothing_to_show_is_only_linked():
    data = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[7, 8, 9])
    columns = [TableColumn("a", "A"), TableColumn("b", "B", on_page=False)]
    cut = ReportTable("cut", "Cut.", data, columns, data["a"] > 1, marked=9)
    hidden = [replace(cut, name="x y", on_page=False), Picture("p", "", print, on_page=False)]
    page = page_of([Section("One", [cut]), Section("Two", hidden), Section("Off", [cut], False)])
    assert [section.title for section in page] == ["One", "Every table"]
    text = markdown("", page)
    assert "| A |\n| --- |\n| 2 |\n| 3 |\n\nThese are 2 of the 3 rows in [cut.csv]" in text
    assert "Two: [x y](tables/x%20y.csv)." in text
    assert '<tr class="marked"><td>3</td>' in render._html("", page, {})


def test_claims_that_were_not_run_are_only_in_the_file():
    same = dict.fromkeys(["source", "differs", "rule", "text", "study", "preset"], "")
    same |= dict.fromkeys(["paper", "value", "low", "high"], 0.1) | {"format": ".1%"}
    rows = pd.DataFrame(
        {"claim": ["Tried", "Untried"], "verdict": ["holds", claims.NOT_RUN]} | same
    )
    whole = [claims_section.section(Results({"claims": claims.ClaimTables(rows)}))]
    assert "Untried" in markdown("", whole)
    assert "Tried" in markdown("", page_of(whole))
    assert "Untried" not in markdown("", page_of(whole))


def test_a_block_of_an_unknown_class_fails_loudly():
    with pytest.raises(jinja2.UndefinedError):
        render._html("", [Section("One", [object()])], {})


@pytest.fixture(scope="module")
def second_report(report, tmp_path_factory):
    """A report on two classes and votes alone, written over the first and a user's notes."""
    folder = tmp_path_factory.mktemp("second")
    shutil.copytree(report, folder / "report")
    shutil.copy(report.with_name(".report.humanprior"), folder)
    (folder / "report/notes.txt").write_text("mine")
    return compare(folder, simulate(900, 2), ("probs", "votes"), methods=("temperature", "hpc"))


def assert_short_page_and_full_csv(report, classes):
    tables = (report / "index.html").read_text().split("<tbody>")[1:]
    assert max(table.partition("</tbody>")[0].count("<tr>") for table in tables) <= 50
    assert len(pd.read_csv(report / "tables/classes.csv")) > 0.7 * classes


def test_votes_alone_and_two_classes(second_report):
    assert_short_page_and_full_csv(second_report, 2)


@pytest.mark.slow
def test_labels_alone_and_many_classes(tmp_path):
    world, methods = simulate(900, 300), ("temperature", "hpc")
    report = compare(tmp_path, world, ("logits", "labels"), methods=methods)
    assert_short_page_and_full_csv(report, 300)


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "shares"), [("features", [0.02, 0.3]), ("votes", [0.3])])
def test_a_sweep_survives_shares_too_small_for_the_prior_or_the_votes(tmp_path, flag, shares):
    world = simulate(500)
    world.votes[np.arange(500) % 10 > 0] = 0
    values = {key: [] for key in read_yaml(ROOT / "params.yaml")["sweeps"]}
    values |= {"alpha": [0, 0.5], "smoothing": [0.01], "calibration_share": [0.02, 0.3]}
    sample = make_sample(world.logits, world.labels, **{flag: getattr(world, flag)})
    tuned = tuned_from_sample(
        "s",
        sample,
        target=sample.targets[0],
        share=0.5,
        splitting=Splitting(seeds=[1, 2]),
        tuning=Tuning(methods=METHODS),
        groups={},
    )
    table = sweeps.run(tuned, sweeps.SweepSettings(**values)).sweeps.query(
        "sweep == 'calibration_share'"
    )
    assert sorted(set(table["value"])) == shares


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        "tables/mine.csv",
        "tables/main.xlsx",
        "figures/main.png",
        "figures/old/a.pdf",
        "calibrator.hpc",
    ],
)
def test_a_users_file_inside_a_report_survives(report, tmp_path, name):
    def write_again():
        with replacing_own(tmp_path / "report", REPORT) as draft:
            shutil.copytree(report, draft)

    def files_in(folder):
        return {path.relative_to(folder): held for path, held in contents(folder).items()}

    write_again()
    mine = tmp_path / "report" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    before = files_in(tmp_path / "report")
    with pytest.warns(CalibrationWarning, match=r"kept as \S+report\.1\.bak"):
        write_again()
    assert files_in(tmp_path / "report.1.bak") == before
    assert files_in(tmp_path / "report") == files_in(report)


def test_compare_keeps_a_report_that_holds_a_users_file(second_report):
    assert (second_report.with_name("report.1.bak") / "notes.txt").read_text() == "mine"


def test_a_report_that_holds_an_input_is_kept(report, cli, files):
    shutil.copytree(report, "report")
    error = cli("compare --logits logits.npy --labels report/tables/main.csv::0 --out report", 2)
    assert "report holds the input report/tables/main.csv" in error


def test_a_new_report_replaces_an_earlier_one_and_its_stale_files(report, second_report):
    assert (report / "tables/groups.csv").exists()
    assert not (second_report / "tables/groups.csv").exists()
    assert len(pd.read_csv(second_report / "tables/classes.csv")) == 2


def test_the_recommendation_is_printed_before_the_other_experiments(
    tmp_path, data, monkeypatch, capsys
):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(conformal, "run", interrupted)
    with pytest.raises(SystemExit):
        compare(tmp_path, data, ("logits", "votes"), methods=("temperature", "hpc"))
    assert "To match model to the votes" in capsys.readouterr().out
    assert not (tmp_path / "report").exists()


def test_quick_gives_the_same_recommendation_and_file(files, cli):
    methods = ("hpc-product", "human-smoothing", "dirichlet", "temperature-bias")
    entries = {name: {"method": name} for name in ("hpc", *methods)}
    entries["temperature"] = {"method": "temperature", "target": "both"}
    settings = {"split": {"seeds": [1, 2]}, "tune": {"methods": entries}}
    (files / "p.yaml").write_text(json.dumps(settings | {"consensus": {"items": 50}}))
    line = "compare --logits logits.npy --votes votes.npy --labels labels.npy --params p.yaml"
    with quietly():
        said = [cli(f"{line} --out full"), cli(f"{line} --out quick --quick")]
    assert len({re.search("To match.*", text)[0] for text in said}) == 1
    full, quick = (files / name for name in ("full", "quick"))
    assert (quick / "calibrator.hpc").read_bytes() == (full / "calibrator.hpc").read_bytes()
    assert [path.name for path in quick.glob("figures/*.png")] == ["recommendation.png"]
    assert "hpc-product" not in (quick / "tables/main.csv").read_text()
