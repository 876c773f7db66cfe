"""Each of a model's outputs is judged by what it is for, against sums worked out here."""

from dataclasses import replace

import numpy as np
import pytest
from onnx_models import Builder, reference, samples

import fieldlab as fl
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.importing import feed_of, graph_of
from fieldlab.graphs.running.comparing import Comparison
from fieldlab.runs.graph_record import Criterion
from fieldlab.runs.quality import Quality, quality_of
from fieldlab.runs.summary import run_summary


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", lambda graphs: [1.0, 1.0])


def places(b, x, name, channels):
    """Return samples × 64 places × channels."""
    rows = b.op("Reshape", b.conv(x, name, 16, channels), b.constant([0, channels, 64]))
    return b.op("Transpose", rows, perm=[0, 2, 1])


def rare_scores(b, x):
    return b.op(
        "Sigmoid", b.op("Sub", b.op("Mul", places(b, x, "s", 2), b.constant(3.0)), b.constant(3.0))
    )


def detector(b, x):
    return [places(b, x, "boxes", 4), rare_scores(b, x)]


def detector_in_one(b, x):
    boxes = b.op("Mul", places(b, x, "boxes", 4), b.constant(100.0))
    return [b.op("Concat", boxes, rare_scores(b, x), axis=2)]


def segmenter(b, x):
    return [b.conv(x, "b", 16, 5)]


def label_map(b, x):
    return [b.op("ArgMax", b.conv(x, "b", 16, 5), axis=1, keepdims=0)]


def mask(b, x):
    return [b.op("Sigmoid", b.op("Mul", b.conv(x, "b", 16, 1), b.constant(20.0)))]


def painter(b, x):
    return [b.op("Sigmoid", b.conv(x, "b", 16, 3))]


def regression(b, x):
    return [b.op("Sigmoid", b.head(x, 16, 6))]


def encoder(b, x):
    return [b.head(x, 16, 64)]


def classifier(b, x):
    logits = b.head(x, 16)
    return [b.op("Softmax", logits), logits, b.op("ArgMax", logits, axis=1, keepdims=0)]


def selecting(b, x):
    (scores,) = mask(b, x)
    return [scores, b.op("NonZero", b.op("Greater", scores, b.constant(0.5)))]


def imported(head, folder, judge=None):
    b = Builder((3, 8, 8))
    outputs = head(b, b.relu(b.conv("x", "a", 3, 16, 1)))
    np.save(folder / "x.npy", samples(b.graph(*outputs), 80))
    model = b.saved(folder / "m.onnx", *outputs)
    settings = fl.ImportSettings(judge=judge)
    return fl.with_data(fl.import_weights(model, folder / "x.npy", settings=settings))


def merged_outputs(head, folder, output=0):
    """Return a merged run, and one output for its test samples before and after."""
    run, data = imported(head, folder)
    merged = fl.finish(fl.merge(run, data, {"a": fl.Cut(keep=6)}))
    x = feed_of(run, graph_of(run.graphs[0]), data.test.rows)[:]
    return merged, *(reference(own.content.tobytes(), x, output) for own in merged.graphs)


def kept(old, new, same=True):
    """Return the percentage of the responses that stay, among the more numerous in each sample."""
    most = sum(max(a.sum(), b.sum()) for a, b in zip(old, new, strict=True))
    return 100 * (old & new & same).sum() / most


@pytest.mark.parametrize(
    ("head", "purposes"),
    [
        (detector, ["values", "responses"]),
        (detector_in_one, ["responses"]),
        (segmenter, ["responses"]),
        (label_map, ["responses"]),
        (mask, ["responses"]),
        (painter, ["picture"]),
        (regression, ["values"]),
        (encoder, ["embedding"]),
        (classifier, ["classes"]),
        (selecting, ["responses"]),
    ],
)
def test_what_each_output_is_for_is_guessed_shown_and_saved(tmp_path, head, purposes):
    run, _ = imported(head, tmp_path)
    (stage,) = run.graphs
    assert [own.purpose for own in stage.criteria] == purposes
    assert [own.loss for own in stage.judgements] == [0] * len(purposes)
    assert ("judged by its worst output" in " ".join(stage.notes)) == (head is not classifier)
    assert ("is not judged" in " ".join(stage.notes)) == (head is selecting)
    fl.save_run(run, tmp_path / "r.fieldlab")
    assert fl.open_run(tmp_path / "r.fieldlab").graphs[0].criteria == stage.criteria


def test_a_guess_can_be_overruled(tmp_path):
    run, data = imported(encoder, tmp_path, "classes")
    assert quality_of(run.graphs[0]).measure == "same answers"
    assert fl.apply(run, data.test.rows).probabilities is not None
    for judge, cause in [("pictures", "not pictures"), ("y=values", "no output y")]:
        with pytest.raises(FieldlabError, match=cause):
            imported(encoder, tmp_path, judge)
    with pytest.raises(FieldlabError, match="no choice among classes"):
        imported(painter, tmp_path, "classes")


def test_large_boxes_do_not_hide_lost_scores(tmp_path):
    merged, before, after = merged_outputs(detector_in_one, tmp_path)
    share = kept(before[..., 4:] > 0.5, after[..., 4:] > 0.5)
    assert 0 < share < 100
    assert quality_of(merged.graphs[-1]) == ("same responses", pytest.approx(share))
    assert run_summary(merged)["quality"] == f"It keeps {share:.1f}% of the strong responses."


def test_boxes_count_where_the_scores_are_strong_and_the_worst_output_leads(tmp_path):
    merged, before, after = merged_outputs(detector, tmp_path)
    found = (merged_outputs(detector, tmp_path, 1)[1] > 0.5).any(axis=2)
    error = 100 * np.linalg.norm((after - before)[found]) / np.linalg.norm(before[found])
    boxes, scores = merged.graphs[-1].judgements
    assert boxes.value == pytest.approx(error, rel=1e-3)
    assert scores.loss > boxes.loss
    assert quality_of(merged.graphs[-1]).value == scores.value


def test_a_segmenter_is_judged_on_all_but_its_background(tmp_path):
    merged, *logits = merged_outputs(segmenter, tmp_path)
    old, new = (own.argmax(axis=1) for own in logits)
    background = np.bincount(old.ravel()).argmax()
    share = kept(old != background, new != background, old == new)
    assert quality_of(merged.graphs[-1]).value == pytest.approx(share)


def test_pictures_are_judged_by_psnr_and_embeddings_by_cosine(tmp_path):
    merged, before, after = merged_outputs(painter, tmp_path)
    decibels = -10 * np.log10(np.mean((after - before) ** 2))
    assert quality_of(merged.graphs[-1]) == ("PSNR", pytest.approx(decibels, abs=0.01))
    merged, *codes = merged_outputs(encoder, tmp_path)
    old, new = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in codes)
    (judgement,) = merged.graphs[-1].judgements
    assert judgement.loss == pytest.approx(100 * (1 - (old * new).sum(axis=1).mean()), abs=1e-4)
    assert Quality("PSNR", 40).loss(Quality("PSNR", 100)) == pytest.approx(1)


def test_with_no_strong_response_to_lose_the_values_are_judged():
    graphs = []
    for scale in (0.1, 0.05):
        b = Builder((3, 8, 8))
        graphs.append(b.graph(b.op("Mul", b.op("Sigmoid", "x"), b.constant(scale))))
    criteria = [Criterion(graphs[0].output.name, "responses")]
    (found,) = Comparison(graphs[0], samples(graphs[0], 4), criteria).judge(graphs[1])
    assert (found.measure, found.loss) == ("output error", pytest.approx(50))


def test_a_goal_holds_for_every_output(tmp_path):
    stage = fl.finish(fl.merge_to(*imported(detector, tmp_path), within=25)).graphs[-1]
    assert stage.sizes["a"] < 16
    assert max(own.loss for own in stage.judgements) < 25


def test_a_score_of_the_users_own_sets_the_size(tmp_path):
    run, data = imported(painter, tmp_path)
    whole = len(run.graphs[0].content)

    def score(model):
        return 0.9 if len(model) > 0.7 * whole else 0.1

    stage = fl.finish(fl.merge_to(run, data, within=0.5, score=score)).graphs[-1]
    assert 0.7 * whole < len(stage.content) < 0.85 * whole
    assert quality_of(stage) == ("own score", 0.9)
    with pytest.raises(FieldlabError, match="finite number, not None"):
        fl.finish(fl.merge_to(run, data, within=1, score=lambda model: None))


def test_a_run_without_criteria_keeps_its_figure_and_its_next_merge_gets_them(tmp_path):
    run, data = imported(painter, tmp_path)
    old = replace(run.graphs[0], criteria=(), judgements=())
    assert quality_of(replace(old, output_error=7.0)).in_words() == "The outputs change by 7.0%."
    merged = fl.finish(fl.merge_to(replace(run, graphs=(old,)), data, within=5))
    assert merged.graphs[-1].criteria == run.graphs[0].criteria
    assert "PSNR" in run_summary(merged)["quality"]
