"""Ma, Lu and Zhang (2016): Figures 5 to 13 and the threshold tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fieldlab.data.catalog import CATALOG
from fieldlab.experiments.experiment import Experiment, Key, ReportPlot, Trials
from fieldlab.experiments.paper_trials import grow_at, trace_coefficient, vary_one_layer
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.trials import TrainingTrial, TrialData
from fieldlab.growth.settings import GrowSettings

DATA = ("mnist", "usps", "alphadigits", "mfeat")
THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75)
CHOSEN = {"mnist": (650, 375), "usps": (650, 175), "alphadigits": (825, 450), "mfeat": (750, 300)}
QUICK = GrowSettings(
    epochs=20, first_layer=200, starts=(40, 10), step=10, code=10, finetune_epochs=5
)

QUESTIONS = {
    "test error": "Does the error fall as a layer grows, on {}?",
    "distance correlation": "Does a larger layer keep distances better, on {}?",
}

# Layer 2, layer 3, training error, test error: at each threshold, then for the standard network.
TABLES: Mapping[str, Sequence[tuple[float, ...]]] = {
    "mnist": ((), (), (), CHOSEN["mnist"], (), (), (500, 250)),
    "usps": (
        (200, 50, 4.9150, 7.6937),
        (200, 50, 5.0167, 7.8166),
        (425, 75, 3.4843, 6.3163),
        (650, 175, 2.4675, 5.2466),
        (825, 300, 2.1622, 5.0034),
        (975, 950, 2.0769, 4.9900),
        (500, 250, 2.2517, 4.9890),
    ),
    "alphadigits": (
        (250, 200, 5.1563, 32.8270),
        (425, 225, 3.8307, 31.8818),
        (675, 325, 2.5168, 30.4159),
        (825, 450, 1.7354, 29.6531),
        (925, 725, 1.4014, 28.5264),
        (1000, 950, 1.0767, 28.6581),
        (500, 250, 3.4705, 31.0856),
    ),
    "mfeat": (
        (200, 50, 5.6372, 9.7033),
        (325, 100, 2.9155, 7.9328),
        (575, 225, 1.9229, 7.0369),
        (750, 300, 1.7540, 6.8433),
        (900, 600, 1.5700, 6.7838),
        (1000, 950, 1.4950, 6.7036),
        (500, 250, 1.9039, 6.9822),
    ),
}


def _settings(how: ReproduceSettings, seed: int) -> GrowSettings:
    # The bracket measures both sides of each crossing in full, as Figure 4 does.
    return replace(GrowSettings() if how.full else QUICK, search="bracket", seed=seed)


def _table(name: str) -> Experiment:
    def trials(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
        return [TrainingTrial(grow_at, data, _settings(how, seed), (THRESHOLDS,))]

    measures = ("layer 2", "layer 3", "train error", "test error")
    keys: list[float | str] = [*THRESHOLDS, "standard"]
    rows = zip(keys, TABLES[name], strict=True)
    paper: dict[Key, Mapping[str, float]] = {
        (t,): dict(zip(measures, row, strict=False)) for t, row in rows
    }
    return Experiment(
        f"Which sizes does each threshold grow on {CATALOG[name].label}?",
        f"The network grown at each threshold on {CATALOG[name].label}",
        (name,),
        trials,
        ("threshold",),
        (*measures, "distance correlation"),
        paper=paper,
        against=lambda key: None if key == ("standard",) else ("standard",),
        remark="This table is missing from our copy of the paper." if name == "mnist" else "",
    )


def _sizes(name: str, measure: str) -> Experiment:
    def trials(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
        settings = _settings(how, seed)
        sizes = tuple(n * settings.first_layer // 1000 for n in (1000, *CHOSEN[name]))
        nodes = tuple(range(50, 1001, 50)) if how.full else (10, 40, 100, 200)
        return [TrainingTrial(vary_one_layer, data, settings, (sizes, i, nodes)) for i in (1, 2)]

    label = CATALOG[name].label
    second, third = CHOSEN[name]
    return Experiment(
        QUESTIONS[measure].format(label),
        f"{measure.capitalize()} against each layer's size on {label}",
        (name,),
        trials,
        ("varied", "nodes"),
        (measure,),
        plots=(ReportPlot("nodes", measure, (), "varied"),),
        remark=f"The paper chooses {second} and {third} nodes; the layer not varied has that size.",
    )


def _curves(data: TrialData, how: ReproduceSettings, seed: int) -> Trials:
    epochs = (10, 50, 100, 300, 500) if how.full else (5, 20, 50)
    settings = _settings(how, seed)
    return [TrainingTrial(trace_coefficient, data, replace(settings, epochs=e)) for e in epochs]


EXPERIMENTS = {
    "growth-figure-5": Experiment(
        "Does redundancy level off as a layer grows?",
        "The coefficient against the third layer's size, for RBMs trained more and less",
        DATA,
        _curves,
        ("data", "epochs", "nodes"),
        ("coefficient",),
        plots=(ReportPlot("nodes", "coefficient", ("epochs",), "data"),),
    ),
    **{f"growth-figure-{n}": _sizes(data, "test error") for n, data in enumerate(DATA, 6)},
    **{
        f"growth-figure-{n}": _sizes(data, "distance correlation")
        for n, data in enumerate(DATA, 10)
    },
    **{f"growth-table-{n}": _table(data) for n, data in enumerate(DATA, 1)},
}
