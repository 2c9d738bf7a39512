"""The column names that people use, in order of preference, as `table.word` spells them."""

import re

IDS = (
    *(
        "item id",
        "image id",
        "sample id",
        "example id",
        "task id",
        "img id",
        "item",
        "image",
        "img",
    ),
    *("filename", "file name", "file", "filepath", "file path", "image path", "image name", "path"),
    *("task", "sample", "example", "id", "uid", "row", "idx"),
)
LABELS = (
    *("true label", "true class", "ground truth", "gold label", "y true", "label", "labels"),
    *("class", "class name", "target", "truth", "gold", "category", "y"),
)
ANSWERS = (
    "answer",
    "vote",
    "choice",
    "chosen label",
    "response",
    "annotation",
    "label",
    "class",
    "category",
)
ANNOTATORS = tuple(
    f"{who}{suffix}"
    for who in ("annotator", "worker", "rater", "coder", "labeler", "labeller", "judge", "user")
    for suffix in ("", " id", " name")
)
TIMES = ("time", "timestamp", "date", "created at", "updated at")
COUNTS = ("count", "votes", "n")
# Beside scores or votes, these are never classes, unless they hold scores themselves.
NOTES = (
    *IDS,
    *LABELS,
    *TIMES,
    "index",
    "prediction",
    "predicted",
    "pred",
    "y pred",
    "split",
    "fold",
    "set",
)
SUMMARIES = re.compile(
    r"confidence|entropy|loss|margin|nll|weight|total|sum|total votes|max \w+|top\d+( prob)?"
)
# Among answers, a column with one of these words is a verdict on them, not one more of them.
VERDICTS = re.compile(r"\b(true|truth|gt|gold|majority|consensus|final|predicted|prediction)\b")
HEADINGS = frozenset((*NOTES, *ANSWERS, *ANNOTATORS, "name", "classes"))

# One column for each annotator: "rater 2", "Annotator_B", "label3".
ONE_ANNOTATOR = re.compile(
    r"(annotator|ann|worker|rater|coder|labell?er|judge|user|label|answer) ?\w{1,12}"
    r"|(vote|a|r|w) ?\d+"
)
# What may come before a class name: "prob_cat".
PREFIXES = {
    "logits": "logits?|scores?|z|out|outputs?|class|v|x",
    "probs": "p|probs?|probas?|probability|scores?|preds?|class|v|x",
    "votes": "votes?|counts?|n|shares?|h|human|class|v|x",
    "features": "f|feat|features?|emb|embeddings?|dim",
}
# The keys of arrays in a file that holds several.
KEYS = {
    "logits": ("logits", "test_logits"),
    "probs": ("probs", "probabilities", "proba"),
    "labels": ("labels", "label", "y", "y_true", "targets"),
    "votes": ("votes", "counts"),
    "features": ("features", "embeddings", "test_features"),
    "groups": ("groups",),
    "prior": ("prior",),
    "classes": ("classes", "class_names"),
}
# An annotator's gap, unless a class has that name.
GAPS = frozenset(("", "na", "n/a", "#n/a", "nan", "none", "null", "-", "?", "-1", "-1.0"))
