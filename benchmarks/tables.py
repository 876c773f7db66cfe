"""The default classifier on tables: its accuracy beside scikit-learn's, and its cost when wide."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fieldlab as fl
from common import command, say
from fieldlab.core.arrays import Samples

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
# The column of classes, and the columns that number the rows or give the answer away.
TABLES = {
    "ecoli.data": ("9", "1"),
    "sonar.csv": ("61", None),
    "wine.csv": ("14", None),
    "oil-spill.csv": ("50", "1"),
    "horse-colic.data": ("24", "3,25,26,27,28"),
    "credit.csv": ("default", None),
    "letters.csv.gz": ("letter", None),
}


def splits(name):
    """Yield five data sets, each with a fifth of the rows held out, and scaled by the rest."""
    label, ignore = TABLES[name]
    data = fl.load_data(SHARED / name, fl.ReadOptions(label=label, ignore=ignore, test_share=0))
    x, y = data.train.rows, data.train.labels
    for train, test in StratifiedShuffleSplit(5, test_size=0.2, random_state=0).split(x, y):
        rows = MinMaxScaler().fit(x[train]).transform(x)
        yield replace(data, train=Samples(rows[train], y[train]), test=Samples(rows[test], y[test]))


def logistic_regression():
    folds = KFold(5, shuffle=True, random_state=0)
    return GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 3, 7)}, cv=folds)


def perceptron():
    """Return an MLP of as many units as ours, which chooses its decay on held-out training rows."""
    mlp = MLPClassifier((200,), learning_rate_init=0.003, random_state=0)
    fold = ShuffleSplit(1, test_size=0.2, random_state=0)
    return GridSearchCV(mlp, {"alpha": [1e-4, 1e-3, 1e-2]}, cv=fold)


def accuracy_of(peer, data):
    fitted = make_pipeline(StandardScaler(), peer).fit(data.train.rows, data.train.labels)
    return fitted.score(data.test.rows, data.test.labels)


def tables(folder):
    if not SHARED.is_dir():
        print(f"Skipped: the tables are not in {SHARED}.")
        return
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in TABLES:
        peer = perceptron if name.startswith("letters") else logistic_regression
        found = []
        for data in splits(name):
            run = fl.finish(fl.classify(data))
            guessing = run.settings.guessing
            theirs = accuracy_of(peer(), data)
            found.append((run.accuracies[1], theirs, guessing.right / guessing.samples))
        ours, theirs, guessed = 100 * np.transpose(found)
        say(
            name,
            ours=ours.mean(),
            **{peer.__name__: theirs.mean()},
            difference=np.mean(ours - theirs),
            standard_error=np.std(ours - theirs, ddof=1) / np.sqrt(len(ours)),
            guessing=guessed.mean(),
        )


def columns(folder):
    """Classify 100 rows of noise, in which a twentieth of the columns tell the two classes."""
    random = np.random.default_rng(0)
    costs = []
    for count in (2000, 2000, 20_000):  # the first run may have to compile the kernels
        labels = np.arange(100) % 2
        x = random.standard_normal((100, count))
        x[:, : count // 20] += labels[:, None]
        file = folder / f"{count}.csv"
        header = ",".join([*(f"gene{i}" for i in range(count)), "class"])
        np.savetxt(file, np.column_stack([x, labels]), "%.4g", ",", header=header, comments="")
        figures, seconds, megabytes = command("classify", file, "-o", folder / "wide.fieldlab")
        say(f"{count} columns", seconds=seconds, MB=megabytes, accuracy=figures["accuracy_after"])
        costs.append((seconds, megabytes))
    time, memory = np.divide(costs[-1], costs[-2])
    say("ten times the columns", time=time, memory=memory)
