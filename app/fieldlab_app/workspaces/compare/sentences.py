"""The headline of each of Compare's pages, as a title and a sentence."""

from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Doubles, Mask
from fieldlab.core.text import counted, listed
from fieldlab.experiments.plan import Plan
from fieldlab.experiments.variables import specs_of
from fieldlab_app.state.pairs import Pairing
from fieldlab_app.state.pins import Pin

HOW_TO_PIN = (
    "Train or open a network in another workspace, and choose Run → Pin for Compare; "
    "then do the same with a second."
)
# What two networks have learnt, by the least share of their pairs that is alike.
VERDICTS = {
    0.95: "the same filters",
    0.6: "mostly the same filters",
    0.15: "some of the same filters",
    0.0: "mostly different filters",
}
KEPT_PLACES = 0.6  # the share of filters, paired with their own number, that shows a common start


def with_verb(count: int, noun: str) -> str:
    """Return the start of a sentence, such as "1 pair is" or "2 pairs are"."""
    return f"{counted(count, noun)} {'is' if count == 1 else 'are'}"


def of_pairs(pins: tuple[Pin, Pin], pairing: Pairing, threshold: float) -> tuple[str, str]:
    """Say how many pairs are alike, and what that means for two seeds or for two checkpoints."""
    live = pairing.live
    if not len(live):
        return "No pairs to compare", "Every pair holds a dead filter."
    similarities = pairing.matching.similarities[live]
    first, second = pairing.filters[live].T
    alike = int(np.count_nonzero(reaches(similarities, threshold)))
    title = f"{alike:,} of {counted(len(live), 'pair')} {'is' if alike == 1 else 'are'} alike"
    typical = f"a typical pair is {np.median(similarities):.2f} alike"
    are_seeds = pins[0].is_another_seed_of(pins[1])
    if np.mean(first == second) >= KEPT_PLACES and len(live) > 3 and not are_seeds:
        if reaches(similarities, 1).all():
            return title, "No filter of this layer has changed its pattern."
        most = f"Filter {first[-1] + 1} changed most, to {similarities[-1]:.2f}"
        return title, f"Most filters kept their places. {most}; {typical}."
    if pairing.matching.measure == "weights" and not pairing.is_first_layer:
        return title, "Here weights say little, as each network orders its inputs in its own way."
    verdict = next(words for share, words in VERDICTS.items() if alike >= share * len(live))
    return title, f"The two {'seeds' if are_seeds else 'networks'} learnt {verdict}: {typical}."


def reaches(similarities: Doubles, threshold: float) -> Mask:
    """Mark the pairs that count as alike. They are rounded as on screen, so that the two agree."""
    return np.asarray(similarities.round(2) >= threshold)


def of_pins(pins: Sequence[Pin]) -> tuple[str, str]:
    """Name the best of the runs that have the newest one's task and data."""
    if not pins:
        return "Nothing is pinned", ""
    title = f"{with_verb(len(pins), 'run')} pinned"
    for newest in reversed(pins):
        for figure, best in (("accuracy %", max), ("test error", min)):
            scores = {
                number: score
                for number, pin in enumerate(pins, 1)
                if pin.data_key == newest.data_key
                and isinstance(score := pin.figures[figure], float)
            }
            if len(scores) > 1 and newest.figures[figure] is not None:
                number = best(scores, key=scores.__getitem__)
                claim = "is the most accurate" if best is max else "has the lowest test error"
                return title, f"On {newest.figures['data']}, run {number} {claim}."
    return title, ""


def of_plan(plan: Plan) -> tuple[str, str]:
    """Say what a sweep that has not been run would try."""
    specs = specs_of(plan.method)
    varied = [
        f"{counted(len(values), 'value')} of “{specs[name].label}”"
        for name, values in plan.vary.items()
    ]
    seeds = counted(plan.seeds, "seed")
    return "Which setting is best?", f"Sweep tries {listed(varied)}, with {seeds} each."
