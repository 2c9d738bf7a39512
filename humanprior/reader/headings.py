"""Usual headings. A column that has one states its role, and takes no other."""

import functools
import re
from collections import defaultdict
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
    "u?u?ids?|row|idx|key",
)
ID = "(.* )?(u?u?id|key)"
ONE_ITEM = rf"({_THING}|unit|case|question|q) ?\d+( \d+)?"
INDEX = r"|unnamed: \d+( \d+)?|index|level 0"
TRUTH = r"(.* )?(true|truth|gt|gold(en)?|actual|correct (label|class|answer))( .*)?"
LABEL = r"labels?|(class|label) (name|id|idx|index)|class|targets?|category|y"
PREDICTION = r"(.* )?(pred|preds|predicted|predictions?|model|suggest\w+|top ?\d+|y ?hat)( .*)?"
CONSENSUS = (
    r"(.* )?(majority|consensus|final|plurality|aggregated?|top (vote|answer)|hard label)( .*)?"
)
ANSWER = (
    "(.* )?(answer|vote|choice|chosen|response|annotation|classification|grade|rating|winner)"
    "( (label|name|title|value))?|(.* )?(answers|responses|ratings|grades|annotations)|.* labels?"
)
# MTurk and Toloka mark the columns that people filled in, unlike those that they were shown.
TYPED = "(answer|output) (?!id$).+"
_PERSON = (
    "annotator|worker|rater|coder|labell?er|judge|user|participant|subj|reviewer|expert|reader"
)
ANNOTATOR = (
    f"(.* )?({_PERSON}|subject|person|who|respondent|observer|(created|completed) by)"
    "( ?(id|name|email))?|response id"
)
ANNOTATORS = f"(.* )?({_PERSON})(s| ids)"
ONE_ANNOTATOR = (
    rf"({_PERSON}|label|answer) ?(?!(ids?|idx|name|index|s|count.*|dist.*)$)\w{{1,12}}"
    r"|(vote|rating|ann|a|r|w) ?\d+"
)
COUNT = rf"(.* )?(counts?|votes|n|num|freq|frequency|tally)( .*)?|size|people|({_PERSON})s"
# What tells apart several things that one person says of an item.
QUESTION = r"(.* )?(question|aspect|criterion|dimension|attribute|turn)( (id|name))?|model [ab]"
AGE = "age days"
TIME = rf"time|timestamp|date|(created|updated) at|submit time|assignment (submitted|started)|{AGE}"
SUMMARY = (
    r"conf|confidence|entropy|loss|margin|nll|weight|total|sum|total votes|max \w+|top ?\d+( \w+)?"
    "|(.* )?(mean|average|avg|agreement)( .*)?"
)
SPLIT = "split|fold|set|(is )?correct|(batch|shard|round|session|wave)( (id|no|nr|number))?"
REMARK = "(.* )?(comment|note|remark|feedback|reason|rationale|explanation)s?"
TRIAL = "(trial|options)( .*)?|rt|.+ time|(.* )?(seconds|duration|latency)( .*)?|progress|finished"
DISTRIBUTION = ".*(counts?|counter|dist|distribution|soft labels?)"
# Columns that hold classes, but not one person's answers.
VERDICTS = (TRUTH, PREDICTION, CONSENSUS)
BOOKKEEPING = (*ITEM, INDEX, TRUTH, LABEL, PREDICTION, TIME, SPLIT)
NOTES = (*BOOKKEEPING, SUMMARY)
NO_ANSWERS = (*ITEM, f"(?!class|label){ID}", TIME, SPLIT, SUMMARY, REMARK, TRIAL)
ANY = (*ITEM, "y true|ground truth|prediction|split|classes", LABEL, TIME, ANSWER, ANNOTATOR)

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
    "verdicts": ("verdicts",),
    "labels": ("labels", "label", "y", "y_true", "targets"),
    "votes": ("votes", "counts"),
    "features": ("features", "embeddings", "test_features"),
    "classes": ("classes", "class_names"),
    "sample_weight": ("sample_weight", "weights", "weight"),
}


@functools.lru_cache(maxsize=10_000)
def word(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.:]", " ", name))


@functools.cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


def is_called(heading: Column | str, *patterns: str) -> bool:
    """The places of a list all go by the list's heading."""
    if not isinstance(heading, str):
        if heading.name is None:
            return False
        heading = str(heading.group) if heading.is_list_place else heading.name
    return bool(_any_of(patterns).fullmatch(word(heading)))


def by_pattern(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """Group the columns whose headings differ only in their numbers, which all become 1."""
    found = defaultdict(list)
    for column in columns:
        found[re.sub(r"\d+", "1", column.name or "")].append(column)
    return found


def called(columns: Sequence[Column], *patterns: str) -> list[Column]:
    return [column for column in columns if is_called(column, *patterns)]


def not_called(columns: Sequence[Column], *patterns: str) -> list[Column]:
    return [column for column in columns if not is_called(column, *patterns)]
