"""The look of every figure. Nothing here touches matplotlib's global state."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.report.document import Picture
from humanprior.study.keys import AUTO, HPC, HPC_SHIFT_AWARE, UNCALIBRATED, temperature_on

# Okabe and Ito's palette. Each method also has its own marker, so colour is never the only cue.
GREY, ORANGE, RED, BLUE, GREEN = "#777777", "#E69F00", "#D55E00", "#0072B2", "#009E73"
PURPLE, SKY, BLACK = "#CC79A7", "#56B4E9", "#000000"
_METHODS: dict[str, tuple[str, str]] = {
    UNCALIBRATED: (GREY, "x"),
    temperature_on("labels"): (ORANGE, "v"),
    temperature_on("votes"): (RED, "^"),
    HPC: (BLUE, "o"),
    AUTO: (GREEN, "s"),
    HPC_SHIFT_AWARE: (PURPLE, "D"),
    "people": (BLACK, "*"),
}

# The vertical axis of a reliability diagram.
OUTCOME = {"labels": "Share of correct predictions", "votes": "Share of votes for the prediction"}

_DPI = 150
_STYLE: Any = {
    # Class names such as $x$ are text.
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4.5,
}


def look(method: str) -> dict[str, Any]:
    colour, marker = _METHODS.get(method, (SKY, "."))
    return {"color": colour, "marker": marker, "label": method}


def series_look(name: str, index: int) -> dict[str, Any]:
    """For lines that may or may not be methods."""
    colour, marker = (BLUE, SKY, PURPLE, BLACK, GREEN, ORANGE)[index % 6], "oDsPX*"[index % 6]
    return look(name) if name in _METHODS else {"color": colour, "marker": marker, "label": name}


def is_featured(method: str) -> bool:
    return method in _METHODS


def short(name: str, length: int = 18) -> str:
    name = " ".join(name.split())
    return name if len(name) <= length else name[: length - 1] + "…"


def panels(figure: Any, columns: int, rows: int = 1, **shared: Any) -> list[Any]:
    return list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())


def legend_below(figure: Any, columns: int = 6) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def plain_log(axes: Any, axis: str) -> None:
    """Make a log axis, with labels that need no maths typesetting."""
    getattr(axes, f"set_{axis}scale")("log")
    ticks = getattr(axes, f"{axis}axis")
    ticks.set_major_formatter("{x:g}")
    ticks.set_minor_formatter("")


def heat_map(
    axes: Any, values: Array, rows: Sequence[str], columns: Sequence[str], spec: str, **colours: Any
) -> Any:
    """Draw values in per cent, and leave a NaN blank. With no `spec`, the cells have no numbers."""
    image = axes.imshow(values, aspect="auto", **colours)
    long = max(map(len, columns)) > 3
    turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if long else {}
    axes.set_xticks(range(len(columns)), map(short, columns), **turned)
    axes.set_yticks(range(len(rows)), map(short, rows))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values):
        if spec and not np.isnan(value) and float(format(value, spec)):
            dark = np.dot(image.cmap(image.norm(value))[:3], (0.3, 0.6, 0.1)) < 0.5
            colour = "white" if dark else "black"
            axes.text(
                column, row, format(value, spec), ha="center", va="center", color=colour, size=7.5
            )
    return image


def render(picture: Picture) -> dict[str, bytes]:
    """Draw the picture as PNG and PDF, with no date in either."""
    # Imported late, since the card shares the report's tables and draws nothing.
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = FigureCanvasAgg(Figure(picture.inches, _DPI, layout="constrained")).figure
        picture.draw(figure)
        # Laid out once. With an engine, each save would draw the figure twice.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        for kind, metadata in {"png": None, "pdf": {"CreationDate": None}}.items():
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=_DPI, metadata=metadata)
            files[kind] = buffer.getvalue()
    return files
