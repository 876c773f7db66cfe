"""Ayinde and Zurada (2017): Figures 2 to 12 and Tables 2 to 7. Our τ is a tenth of theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fieldlab.autoencoders.settings import MODELS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.experiments.experiment import Experiment, Key, ReportPlot, Trials
from fieldlab.experiments.paper_trials import (
    PAPER_SIZE,
    map_codes,
    merge_at_chosen_tau,
    merge_at_cuts,
    score_classifier,
)
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.trials import TrainingTrial, TrialData

THREE_MODELS = ("sae", "ncae", "l1l2-ncae")
TAUS = {"sae": 0.7, "ncae": 0.35, "l1l2-ncae": 0.5}
# At the paper's τ our L1/L2-NCAE has no duplicates, so it is also cut to the paper's number.
L1L2_FILTERS = 172
FULL_TAUS = (0.1, 0.2, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
QUICK_TAUS = (0.2, 0.35, 0.5, 0.7)
BOTH_WAYS = ("clustering", "from scratch")
NORB_REMARK = (
    "The paper's values of τ for NORB fit no scale of NGC, so compare at equal numbers of filters."
)


def _train_settings(how: ReproduceSettings, seed: int, **others: Any) -> TrainSettings:
    return TrainSettings(seed=seed, optimizer=how.optimizer, **others)


def _filters(
    question: str, title: str, name: str, model: str, hidden: int, cut: Cut, **rest: Any
) -> Experiment:
    """Declare a figure of filters. Those merged to a number are shown beside as many new ones."""
    ways = BOTH_WAYS if cut.keep else ("clustering",)

    def trials(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
        settings = _train_settings(how, seed, model=model, hidden=hidden)
        return [TrainingTrial(merge_at_cuts, data, settings, ((cut,), ways, True))]

    measures = ("filters", "train error", "test error")
    return Experiment(question, title, (name,), trials, ("way",), measures, **rest)


def _faces(model: str) -> Experiment:
    label = MODELS[model].label
    question = f"Does an {label} learn duplicate filters from faces?"
    return _filters(question, f"{label} filters on Yale faces", "yale", model, 100, Cut(0.7))


def _against_tau(
    question: str, title: str, name: str, hidden: int, *plots: ReportPlot, **rest: Any
) -> Experiment:
    def trials(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
        cuts = tuple(map(Cut, FULL_TAUS if how.full else QUICK_TAUS))
        each = [_train_settings(how, seed, model=model, hidden=hidden) for model in THREE_MODELS]
        return [TrainingTrial(merge_at_cuts, data, own, (cuts, BOTH_WAYS)) for own in each]

    def against(key: Key) -> Key | None:
        return (*key[:2], "from scratch") if key[2] == "clustering" else None

    by = ("model", "tau", "way")
    measures = tuple(dict.fromkeys(["filters", *(plot.y for plot in plots)]))
    return Experiment(
        question, title, (name,), trials, by, measures, 10, against=against, plots=plots, **rest
    )


def _maps(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
    cuts = {model: [Cut(tau)] for model, tau in TAUS.items()}
    cuts["l1l2-ncae"].append(Cut(keep=L1L2_FILTERS))
    return [
        TrainingTrial(map_codes, data, _train_settings(how, seed, model=model), (cuts[model],))
        for model in cuts
    ]


def _auto(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
    return [TrainingTrial(merge_at_chosen_tau, data, _train_settings(how, seed))]


def _table(
    question: str,
    name: str,
    layers: tuple[int, int],
    variants: Sequence[Mapping[str, Any]],
    seeds: int,
    paper: Mapping[str, tuple[float, ...]],
    remark: str = "",
) -> Experiment:
    """Declare a table of classifiers. `paper` has each row's two sizes, Λb, Λa and usage time."""

    def trials(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
        def shrunk(sizes: Sequence[int]) -> tuple[int, ...]:
            return tuple(n if how.full or max(layers) <= 200 else max(n // 4, 20) for n in sizes)

        base = ClassifySettings(layers=shrunk(layers), seed=seed, optimizer=how.optimizer)
        found = []
        for variant in map(dict, variants):
            suffix = variant.pop("suffix", "")
            settings = replace(base, **variant)
            settings = replace(settings, keep=settings.keep and shrunk(settings.keep))
            found.append(TrainingTrial(score_classifier, data, settings, (suffix,)))
        return found

    def against(key: Key) -> Key | None:
        model = str(key[0]).removesuffix(PAPER_SIZE)
        if model == "DpAE":
            return ("agglo-SAE",)
        return (model.removeprefix("agglo-"),) if model.startswith("agglo-") else None

    measures = ("layer 1", "layer 2", "Λb", "Λa", "usage ms")
    figures: dict[Key, Mapping[str, float]] = {
        (m,): dict(zip(measures, row, strict=True)) for m, row in paper.items()
    }
    title = f"Classifying {name.upper()} with hidden layers of {layers[0]} and {layers[1]}"
    shown = (*measures, "parameters")
    return Experiment(
        question, title, (name,), trials, ("model",), shown, seeds, figures, against, remark=remark
    )


def _large_table(layers: tuple[int, int], *rows: tuple[float, ...]) -> Experiment:
    paper = dict(zip(("SAE", "agglo-SAE", "DpAE"), rows, strict=True))
    question = f"Does merging beat dropout with layers of {layers[0]} and {layers[1]}?"
    return _table(question, "mnist", layers, [{}, {"tau": (0.7,)}, {"model": "dropout"}], 5, paper)


_ERROR = ReportPlot("tau", "test error", ("model", "way"))
_COUNT = ReportPlot("tau", "filters", ("model",))
_RIVALS = ReportPlot("tau", "test error", ("way",), "model")

EXPERIMENTS = {
    "merging-figure-2": _filters(
        "Do 32 merged filters rebuild NORB better than 32 trained afresh?",
        "SAE filters on NORB: 100, merged to 32, and 32 from scratch",
        "norb",
        "sae",
        100,
        Cut(keep=32),
        remark=NORB_REMARK,
    ),
    "merging-figure-3": _against_tau(
        "What does each τ cost on NORB?",
        "Error and filters left against τ on NORB",
        "norb",
        196,
        _ERROR,
        _COUNT,
        remark=NORB_REMARK,
    ),
    "merging-figure-4": _against_tau(
        "Does merging beat training from scratch on NORB?",
        "Merged against from scratch on NORB",
        "norb",
        196,
        _RIVALS,
        remark=NORB_REMARK,
    ),
    "merging-figure-5": _faces("sae"),
    "merging-figure-6": _faces("ncae"),
    "merging-figure-7": _faces("l1l2-ncae"),
    "merging-figure-8": _filters(
        "Does an SAE learn duplicate filters from digits?",
        "SAE filters on MNIST, merged at τ = 0.6",
        "mnist",
        "sae",
        200,
        Cut(0.6),
        paper={("clustering",): {"filters": 125}},
    ),
    "merging-figure-9": _against_tau(
        "What does each τ cost on MNIST?",
        "Error and filters left against τ on MNIST",
        "mnist",
        200,
        _ERROR,
        _COUNT,
        paper={
            ("SAE", 0.6, "clustering"): {"filters": 125},
            ("SAE", 0.7, "clustering"): {"filters": 172},
            ("NCAE", 0.35, "clustering"): {"filters": 153},
            ("NCAE", 0.5, "clustering"): {"filters": 194},
            ("L1/L2-NCAE", 0.5, "clustering"): {"filters": 166},
        },
    ),
    "merging-figure-10": _against_tau(
        "Does merging beat training from scratch on MNIST?",
        "Merged against from scratch on MNIST",
        "mnist",
        200,
        _RIVALS,
    ),
    "merging-figure-11": _against_tau(
        "Are merged networks sparser than those trained afresh?",
        "Sparsity, merged against from scratch, on MNIST",
        "mnist",
        200,
        replace(_RIVALS, y="sparsity"),
    ),
    "merging-figure-12": Experiment(
        "Do the classes stay apart after merging?",
        "t-SNE of the hidden activations on MNIST, before and after merging",
        ("mnist",),
        _maps,
        ("model",),
        ("filters", "neighbours of the same class"),
        paper={
            ("agglo-SAE",): {"filters": 174},
            ("agglo-NCAE",): {"filters": 153},
            ("agglo-L1/L2-NCAE",): {"filters": 172},
        },
        remark="The maps show 3,000 of the 10,000 test images. Each is made afresh, so a class "
        "may lie in another place in each.",
    ),
    "merging-algorithm-2": Experiment(
        "Does Algorithm 2 find the τ that the paper picked by hand?",
        "The τ that Algorithm 2 chooses on MNIST",
        ("mnist",),
        _auto,
        ("model",),
        ("chosen τ", "filters", "test error"),
        3,
        paper={("SAE",): {"chosen τ": TAUS["sae"], "filters": 174}},
        remark="The paper's figures are those of the τ that it picked by hand.",
    ),
    "merging-table-2": _table(
        "Does merging hurt a small classifier?",
        "mnist",
        (200, 20),
        [
            *({"model": m, "tau": tau} for m in THREE_MODELS for tau in (None, (TAUS[m], 1.0))),
            {"model": "l1l2-ncae", "keep": (L1L2_FILTERS, 20), "suffix": PAPER_SIZE},
        ],
        10,
        {
            "SAE": (200, 20, 0.860, 0.977, 60.6),
            "agglo-SAE": (174, 20, 0.855, 0.978, 54.0),
            "NCAE": (200, 20, 0.849, 0.975, 55.0),
            "agglo-NCAE": (153, 20, 0.852, 0.974, 48.6),
            "L1/L2-NCAE": (200, 20, 0.845, 0.974, 56.3),
            "agglo-L1/L2-NCAE": (172, 20, 0.842, 0.974, 53.1),
            f"agglo-L1/L2-NCAE{PAPER_SIZE}": (172, 20, 0.842, 0.974, 53.1),
        },
    ),
    "merging-table-3": _large_table(
        (1000, 20),
        (1000, 20, 0.8063, 0.9782, 257.1),
        (889, 17, 0.8514, 0.9819, 146.7),
        (1000, 20, 0.7314, 0.9585, 203.4),
    ),
    "merging-table-4": _large_table(
        (1000, 200),
        (1000, 200, 0.9604, 0.9667, 290.2),
        (874, 95, 0.9422, 0.9826, 165.0),
        (1000, 200, 0.9612, 0.9768, 209.2),
    ),
    "merging-table-5": _large_table(
        (500, 500),
        (500, 500, 0.9595, 0.9642, 223.6),
        (483, 392, 0.9708, 0.9785, 211.8),
        (500, 500, 0.9640, 0.9704, 227.1),
    ),
    "merging-table-6": _large_table(
        (1000, 1000),
        (1000, 1000, 0.9647, 0.9689, 476.1),
        (844, 272, 0.9730, 0.9812, 275.9),
        (1000, 1000, 0.9464, 0.8483, 378.2),
    ),
    "merging-table-7": _table(
        "Does merging help a classifier on NORB?",
        "norb",
        (500, 500),
        [{}, {"keep": (242, 123)}, {"model": "dropout"}],
        5,
        {
            "SAE": (500, 500, 0.8085, 0.8143, 387.8),
            "agglo-SAE": (242, 123, 0.8129, 0.8303, 170.7),
            "DpAE": (500, 500, 0.5042, 0.5090, 475.2),
        },
        NORB_REMARK,
    ),
}
