"""Run a stage once for each question of a study of stored scores.

Each question gets a folder inside every output, and the output lists them in a small file. So DVC
sees the same outputs for any number of questions, and the next stage finds the list among its deps.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from humanprior.data.questions import Questions
from humanprior.io.atomic import write_text
from humanprior.io.tables import defuse
from humanprior.pipeline.params import Paths, running_stage

_LIST = "questions.json"


def _questions_of_deps() -> Questions[None]:
    for path in (Path(dep, _LIST) for dep in running_stage().deps):
        if path.parts[0] in ("data", "artifacts") and path.is_file():
            listed = json.loads(path.read_text(encoding="utf-8"))
            return Questions(dict.fromkeys(listed["questions"]), listed["multi_label"])
    return Questions.one(None)


def paths_of(questions: Questions[Any]) -> Questions[Paths]:
    paths = Paths.active()
    if not questions.are_several:
        return Questions.one(paths)
    return questions.folders().map(lambda folder: Paths(paths.study, folder))


def list_questions(questions: Questions[Any], folder: Path) -> None:
    listed = {"questions": [*questions.parts], "multi_label": questions.multi_label}
    write_text(folder / _LIST, json.dumps(listed, indent=1))


def _join_files(out: Path, questions: Questions[Any]) -> None:
    """Make one table, or one file of metrics, from those that the questions wrote beside it."""
    import pandas as pd

    files = questions.folders().map(lambda folder: out.with_name(f"{folder}.{out.name}"))
    if out.suffix == ".json":
        text = json.dumps(dict(files.map(lambda x: json.loads(x.read_bytes())).parts), indent=1)
    else:
        each = {defuse(name): pd.read_csv(file) for name, file in files.parts.items()}
        table = pd.concat(each, names=["question"])
        text = table.reset_index("question").to_csv(index=False)
    write_text(out, text)
    files.map(Path.unlink)


def for_each_question(
    join: Callable[[Paths, Questions[Any]], None] | None = None,
) -> Callable[[Callable[[Paths], Any]], Callable[[], None]]:
    """Decorate a stage's `main`. With several questions, `join` gets what it gave for each."""

    def for_all(work: Callable[[Paths], Any]) -> None:
        done = paths_of(_questions_of_deps()).map(work)
        if not done.are_several:
            return
        for out in map(Path, running_stage().outs):
            if out.is_dir():
                list_questions(done, out)
            else:
                _join_files(out, done)
        if join:
            join(Paths.active(), done)

    return lambda work: partial(for_all, work)
