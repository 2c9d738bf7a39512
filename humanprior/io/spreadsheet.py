"""Keep text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]+$))")


def defuse(text: str) -> str:
    """Put an apostrophe before text that would be a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore(text: str) -> str:
    """Undo `defuse`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
