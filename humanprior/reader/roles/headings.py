"""Usual headings. They break ties between columns whose content fits a role equally well."""

import functools
import re
from collections.abc import Sequence

from humanprior.data.names import fold
from humanprior.reader.formats.table import Column

_THING = "item|image|img|sample|example|task|photo|picture|file"
# Each is a pattern for a whole heading, as `word` spells it. Where several, the likeliest first.
ITEM = (
    f"({_THING}) ?id",
    "item|image|img",
    f"(({_THING}) ?)?(file ?(name)?|path|name|url)",
    _THING,
    "u?u?ids?|row|idx",
)
ID = "(.* )?u?u?id"
INDEX = r"|unnamed: \d+( \d+)?|index|level 0"
TRUTH = r"(.* )?(true|truth|gt|gold(en)?|actual|correct (label|class|answer))( .*)?"
LABEL = r"labels?|(class|label) (name|id|idx|index)|class|targets?|category|y"
PREDICTION = r"(.* )?(pred|preds|predicted|predictions?|model|suggest\w+|top ?\d+|y ?hat)( .*)?"
CONSENSUS = r"(.* )?(majority|consensus|final|plurality|aggregated?)( .*)?"
ANSWER = r"(.* )?(answer|vote|choice|chosen|response|annotation|classification)( label)?"
# MTurk and Toloka mark the columns that people filled in, unlike those that they were shown.
TYPED = "(answer|output) (?!id$).+"
_PERSON = (
    "annotator|worker|rater|coder|labell?er|judge|user|participant|subj|reviewer|expert|reader"
)
ANNOTATOR = rf"(.* )?({_PERSON}|subject|person|who)( ?(id|name|email))?"
ONE_ANNOTATOR = rf"({_PERSON}|ann|label|answer) ?\w{{1,12}}|(vote|a|r|w) ?\d+"
COUNT = r"(.* )?(counts?|votes|n|num|freq|frequency|tally)( .*)?"
TIME = r"time|timestamp|date|(created|updated) at|submit time|assignment (submitted|started)"
SUMMARY = (
    r"conf|confidence|entropy|loss|margin|nll|weight|total|sum|total votes|max \w+|top ?\d+( \w+)?"
)
SPLIT = "split|fold|set|(is )?correct"
BATCH = "(batch|shard|round|session|wave)( (id|no|nr|number))?"
DISTRIBUTION = ".*(counts?|counter|dist|distribution)"
# Columns that hold classes, but not one person's answers.
VERDICTS = (TRUTH, PREDICTION, CONSENSUS)
BOOKKEEPING = (*ITEM, INDEX, TRUTH, LABEL, PREDICTION, TIME, SPLIT, BATCH)
NOTES = (*BOOKKEEPING, SUMMARY)
ANY = (
    *ITEM,
    "y true|true label|ground truth",
    LABEL,
    TIME,
    ANSWER,
    ANNOTATOR,
    "prediction|split|classes",
)

# What may come before a class name, as in "prob_cat", or head a column of lists.
SCORES = {
    "logits": "logits?|scores?|z|out|outputs?|class|v|x",
    "probs": "p|probs?|probas?|probabilit(?:y|ies)|scores?|preds?|class|v|x",
    "votes": "votes?|counts?|counter|n|shares?|h|human|class|v|x",
    "features": "f|feat|features?|emb|embeddings?|dim",
}
# The keys of arrays in a file that holds several.
KEYS = {
    "logits": ("logits", "test_logits"),
    "probs": ("probs", "probabilities", "proba"),
    "labels": ("labels", "label", "y", "y_true", "targets"),
    "votes": ("votes", "counts"),
    "features": ("features", "embeddings", "test_features"),
    "classes": ("classes", "class_names"),
    "sample_weight": ("sample_weight", "weights", "weight"),
}


@functools.lru_cache(maxsize=10_000)
def word(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.:]", " ", name))


def rank(heading: Column | str, *patterns: str) -> int:
    """The place of the first pattern that fits, or their count."""
    name = heading if isinstance(heading, str) else heading.name
    found = None if name is None else _any_of(patterns).fullmatch(word(name))
    return int(str(found.lastgroup)[1:]) if found else len(patterns)


@functools.cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<p{place}>{text})" for place, text in enumerate(patterns)))


def is_called(heading: Column | str, *patterns: str) -> bool:
    return rank(heading, *patterns) < len(patterns)


def not_called(columns: Sequence[Column], *patterns: str) -> list[Column]:
    """Without the columns of those headings, unless that would leave none."""
    return [c for c in columns if not is_called(c, *patterns)] or list(columns)


def is_list_place(column: Column) -> bool:
    """Such as `answers[2]`, which means something only beside the list's other places."""
    return bool(column.group) and column.key.endswith("]")
