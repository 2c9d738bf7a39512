"""A review threshold in words, for the command and a bundle's card."""

import math

from humanprior.production.review import ReviewThreshold


def threshold_in_words(rule: ReviewThreshold) -> str:
    if rule.threshold_ == math.inf:
        return "Every item goes to review."
    text = f"An item goes to review if its highest probability is below {rule.threshold_:.6g}."
    text += f"\nThat is {rule.reviewed_:.1%} of these rows."
    if rule.error_ is not None:
        text += f" The rest disagree with {rule.error_:.2%} of their {rule.target_}."
    if rule.max_error is not None:
        text += (
            f"\nWith {100 * rule.confidence:g}% confidence, that rate is at most "
            f"{100 * rule.max_error:g}% on new rows like these."
        )
    return text
