"""One small data set in the many ways that people save it, and helpers to read it back."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from humanprior.data.diagnosis import diagnosed
from humanprior.reader.inputs import Files
from humanprior.reader.known import Options
from tests.helpers import simulate

CLASSES = ["cat", "NA", "Éclair", "None", "sea lion"]
WORLD = simulate(40, votes=4)
IDS = [f"img{i:03}.png" for i in range(40)]
PROBS = pd.DataFrame(WORLD.probs, columns=CLASSES)
NAMES = np.array(CLASSES)[WORLD.labels]
ANSWERS = np.array([np.repeat(CLASSES, row) for row in WORLD.votes])


def write(content, name="file.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(options=None, **files):
    files = {"probs": "probs.csv"} | files if "logits" not in files else files
    given = Files(**files, options=Options(**options or {}))
    return diagnosed(given.read(), given.names())


def probs_of(sample):
    weights = np.exp(sample.logits[:])
    return weights / weights.sum(axis=1, keepdims=True)


def csv(frame=PROBS, **options):
    return frame.to_csv(**{"index": False} | options)


SAVED_AS = {
    "plain": csv(),
    "tabs": csv(sep="\t"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "byte-order mark": csv().encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "UTF-16 without a mark": csv().encode("utf-16-be"),
    "Windows line ends": csv(lineterminator="\r\n"),
    "old Mac line ends": csv(lineterminator="\r"),
    "a title": "Model outputs, March\n\n" + csv(),
    "a padded title": "Model outputs,,,,\nExported:,2026-03-01,,,\n,,,,\n" + csv(),
    "Excel's sep line": "sep=;\n" + csv(sep=";"),
    "empty rows": csv().replace("\n", "\n,,,,\n\n", 5),
    "a trailing separator": csv().replace("\n", ",\n"),
    "a pandas index": csv(index=True),
    "an index saved twice": csv(PROBS.reset_index(names="Unnamed: 0"), index=True),
    "R's row names": csv(PROBS.set_axis(range(1, 41)), index=True)[1:],
    "spaces, case and accents": csv(
        PROBS.set_axis([" Cat ", "na", "eclair", "NONE", "Sea_Lion"], axis=1), sep=","
    ).replace(",", " , "),
    "other column order": csv(PROBS[CLASSES[::-1]]),
    "prefixes and notes": csv(
        PROBS.add_prefix("prob_").assign(label=WORLD.labels, confidence=0.5, note="x")
    ),
    "percentages": csv(100 * PROBS),
    "percent signs": csv(PROBS.map("{:.8%}".format)),
    "no header": csv(header=False),
    "numpy.savetxt": "# "
    + " ".join("abcde").translate(str.maketrans("abcde", "01234"))
    + "\n"
    + csv(header=False, sep=" ", float_format="%.18e"),
    "pandas' default header": csv(pd.DataFrame(WORLD.probs)),
    "pandas' default header and index": csv(pd.DataFrame(WORLD.probs), index=True),
    "numbered columns out of order": csv(pd.DataFrame(WORLD.probs)[[3, 1, 0, 4, 2]]),
}
SHUFFLED = np.random.default_rng(0).permutation(40)
LABELS = {
    "names": "\n".join(NAMES),
    "names under a heading": "Animal\n" + "\n".join(name.upper() for name in NAMES),
    "numbers": csv(pd.DataFrame({"y": WORLD.labels})),
    "floats with an index": csv(pd.DataFrame({"label": WORLD.labels * 1.0}), index=True),
    "a nameless series": pd.Series(WORLD.labels).to_csv(),
    "joined on ids": csv(pd.DataFrame({"Label": NAMES, "File Name": IDS}).iloc[SHUFFLED]),
    "joined without a header": csv(
        pd.DataFrame({"a": IDS, "b": NAMES}).iloc[SHUFFLED], header=False
    ),
    "joined on paths": csv(
        pd.DataFrame({"path": [f"C:\\set\\{x.upper()}" for x in IDS], "label": NAMES}).iloc[
            SHUFFLED
        ]
    ),
    "under a title": "Labels, checked twice\n"
    + csv(pd.DataFrame({"id": IDS, "label": NAMES}).iloc[SHUFFLED]),
}


def long_table(**renames):
    rows = [(IDS[i], f"person {a}", ANSWERS[i, a]) for a in range(4) for i in SHUFFLED]
    return pd.DataFrame(
        [*rows, (IDS[0], "person 9", "")], columns=["item", "annotator", "label"]
    ).rename(columns=renames)


def label_studio():
    def annotation(who, choice, **more):
        result = {"type": "choices", "from_name": "animal", "value": {"choices": [choice]}}
        return {
            "completed_by": who,
            "result": [result],
            "created_at": "2026-03-01T10:00:00Z",
        } | more

    return json.dumps(
        [
            {
                "id": 100 + int(i),
                "data": {"image": f"/data/upload/3/0a1b2c3d-{IDS[i]}"},
                "annotations": [
                    *map(annotation, range(4), ANSWERS[i]),
                    annotation(7, "cat", was_cancelled=True),
                ],
                "predictions": [annotation(0, "cat")],
            }
            for i in SHUFFLED
        ]
    )


BY_ANNOTATOR = pd.DataFrame(ANSWERS, columns=["Ana", "Ben", "Chi", "Dev"])
VOTES = {
    "counts.csv": csv(pd.DataFrame(WORLD.votes, columns=CLASSES)[CLASSES[::-1]].assign(total=4)),
    "counts with blanks.csv": csv(
        pd.DataFrame(WORLD.votes, columns=CLASSES).replace(0, "").assign(image=IDS).iloc[SHUFFLED]
    ),
    "counts without a header.csv": csv(pd.DataFrame(WORLD.votes), header=False),
    "shares.csv": csv(pd.DataFrame(WORLD.votes / 4, columns=CLASSES)),
    "annotators.csv": csv(
        BY_ANNOTATOR.assign(id=IDS, Eli="", Fay="-", label=NAMES, remark="ok").iloc[SHUFFLED]
    ),
    "annotators without ids.csv": csv(BY_ANNOTATOR),
    "numbered annotators.csv": csv(
        BY_ANNOTATOR.map(CLASSES.index).set_axis([f"rater_{i}" for i in range(4)], axis=1)
    ),
    "long.csv": csv(long_table()),
    "long with other names.csv": csv(
        long_table(item="Image ID", annotator="WorkerId", label="Answer"), sep=";", index=True
    ),
    "long without annotators.csv": csv(long_table().drop(columns="annotator")),
    "long without a header.csv": csv(long_table(), header=False),
    "export.json": label_studio(),
}
