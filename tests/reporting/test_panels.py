import math
import re
import statistics

import numpy as np
import pytest
from sklearn import metrics

from erc_jax.reporting.charts import ticks
from erc_jax.reporting.palette import swatches


def turns_of(run):
    return [turn for turns in run.conversations for turn in turns]


def truth_and_predictions(run):
    return zip(*[(turn["label"], turn["emotion"]) for turn in turns_of(run) if turn["label"]], strict=True)


def test_header_leads_with_the_selecting_metric(make_run, page_of):
    header = page_of(make_run()).section("summary")
    assert header.all(css="scores")[0].text == "Weighted F1 51.2 dev 61.2 Accuracy 60.0 dev 70.0"
    assert "Encoder tiny-encoder Context model dialogue_rnn Seed 0" in header.text


@pytest.mark.parametrize("later", [False, True])
def test_reading_later_turns_is_announced(make_run, page_of, later):
    assert ("This model reads later turns" in page_of(make_run(reads_later_turns=later)).text) == later


def test_without_a_test_split_the_dev_scores_lead(make_run, page_of):
    header = page_of(make_run(split="dev", metrics={"dev": {"weighted_f1": 0.612}})).section("summary")
    assert header.all(css="scores")[0].text == "Weighted F1 61.2"
    assert "No test split was scored" in header.text


def test_class_scores_and_confusion_match_scikit_learn(make_run, page_of):
    run = make_run()
    run.conversations[0][0]["label"] = "unseen"
    labels = [*run.labels, "unseen"]
    true, predicted = truth_and_predictions(run)
    scores = metrics.precision_recall_fscore_support(true, predicted, labels=labels, average=None, zero_division=0)
    matrix = metrics.confusion_matrix(true, predicted, labels=labels)
    page = page_of(run)
    assert page.section("classes").rows() == [
        [label, f"{100 * p:.1f}", f"{100 * r:.1f}", f"{100 * f:.1f}", "", str(n)]
        for label, p, r, f, n in zip(labels, *scores, strict=True)
    ]
    assert page.section("confusion").rows() == [[a, *map(str, row)] for a, row in zip(labels, matrix, strict=True)]


def test_silhouettes_match_scikit_learn_and_the_map_has_every_turn(make_run, page_of):
    run, random = make_run(neutral="neutral"), np.random.default_rng(0)
    for turn in turns_of(run):
        turn["vector"] = random.normal(size=4) + 2 * (turn["label"] == "neutral")
    labels = np.array([turn["label"] for turn in run.labelled])
    scores = metrics.silhouette_samples([turn["vector"] for turn in run.labelled], labels, metric="cosine")
    page = page_of(run)
    assert f"Neutral silhouette {scores[labels == 'neutral'].mean():.3f}" in page.section("silhouettes").text
    assert len(page.section("map").all("circle")) == len(labels)
    assert page.section("transitions") is None


def test_shifts_follow_the_speaker_and_skip_unlabelled_turns(make_run, page_of):
    run = make_run(lengths=(6, 1))
    script = [
        ("A", "joy", "joy"),  # first
        ("B", "anger", "joy"),  # first
        ("A", None, "anger"),
        ("A", "joy", "joy"),  # no shift
        ("B", "joy", "anger"),  # shift
        ("A", "anger", "anger"),  # shift
        ("A", "anger", "joy"),  # first, in another conversation with the same id
    ]
    for turn, (speaker, label, emotion) in zip(turns_of(run), script, strict=True):
        turn.update(conversation="same", speaker=speaker, label=label, emotion=emotion)
    assert page_of(run).section("shifts").rows() == [
        ["No shift", "100.0", "", "1"],
        ["Shift", "50.0", "", "2"],
        ["Speaker’s first", "33.3", "", "3"],
    ]


@pytest.mark.parametrize("later", [False, True])
def test_errors_come_surest_first_in_their_context(make_run, page_of, later):
    run = make_run(reads_later_turns=later)
    errors = [(t, turns) for turns in run.conversations for t in turns if t["label"] and t["label"] != t["emotion"]]
    errors.sort(key=lambda error: -error[0]["confidence"])
    panel = page_of(run).section("errors")
    assert f"12 of {len(errors)} errors" in panel.text
    for card, (error, turns) in zip(panel.all("article"), errors[:12], strict=True):
        context = [f"{t['speaker']} {t['text']}" for t in turns if -3 <= t["turn"] - error["turn"] <= later]
        assert [said.text for said in card.all(css="said")] == context
        assert card.all(css="focus")[0].text.endswith(f"{error['text']} {error['label']} ≠ {error['emotion']}")
        assert f"{error['confidence']:.1%} sure; {error['probabilities'][error['label']]:.1%} for" in card.text


def test_timelines_show_truth_prediction_and_attention(make_run, page_of):
    run = make_run(lengths=(9,), attention=True)
    panel = page_of(run).section("timelines")
    columns = panel.all(css="timeline")[0].all("div")[1:]
    for turn, column, bars in zip(turns_of(run), columns, panel.all(css="attention"), strict=True):
        assert column.text == f"{turn['turn']} {turn['speaker']} {(turn['label'] or '·')[:3]} {turn['emotion'][:3]}"
        assert (column.attrs["class"] == "wrong") == (turn["label"] not in (None, turn["emotion"]))
        weights = turn["attention"]
        tops = re.findall(r"V(\d+)h", bars.all("path")[0].attrs["d"])
        assert [1 - int(top) / 100 for top in tops] == pytest.approx([w / max(weights) for w in weights], abs=0.006)
        assert bars.text == f"{max(weights):.1%} on turn {weights.index(max(weights))}"


@pytest.mark.parametrize("weights", [None, [0.0, 0.0], [math.nan, math.nan]])
def test_absent_attention_is_not_mentioned(make_run, page_of, weights):
    run = make_run(lengths=(2,))
    for turn in turns_of(run):
        turn["attention"] = weights
    assert "attention" not in page_of(run).section("timelines").text


def test_a_timeline_skips_a_long_unlabelled_opening(make_run, page_of):
    run = make_run(lengths=(200,))
    for turn in turns_of(run):
        turn["label"] = "joy" if turn["turn"] >= 100 else None
    assert "turns 97 to 136 shown" in page_of(run).section("timelines").text


def test_curves_place_each_evaluation(make_run, page_of):
    loss = page_of(make_run()).section("curves").all("svg")[0]
    (x0, y0), (x1, y1), (x2, y2) = [(float(c.attrs["cx"]), float(c.attrs["cy"])) for c in loss.all("circle")]
    assert (x1 - x0) / (x2 - x0) == pytest.approx((2 - 1) / (4 - 1), abs=0.01)
    assert (y1 - y0) / (y2 - y0) == pytest.approx((1 / 2 - 1) / (1 / 4 - 1), abs=0.01)
    assert x0 < x2 and y0 < y2


def test_curves_cover_each_stage_and_survive_divergence(make_run, page_of):
    entry = {"step": 1, "epoch": 1.0, "loss": math.nan, "dev": {"mae": math.inf}}
    panel = page_of(make_run(history={"cnn": [entry], **make_run().history})).section("curves")
    assert [heading.text for heading in panel.all("h3")] == ["Stage 1: cnn", "Stage 2: final"]
    assert [len(svg.all("circle")) for svg in panel.all("svg")] == [0, 0, 3, 3]
    assert "MAE on dev" in panel.text


def test_regression(make_run, page_of):
    run = make_run(scores=("valence", "arousal"))
    page = page_of(run)
    assert [section.attrs["id"] for section in page.all("section")] == ["curves", "regression", "timelines"]
    panel = page.section("regression")
    for score, row, cloud in zip(run.scores, panel.rows(), panel.all(css="cloud"), strict=True):
        pairs = [(turn["targets"][score], turn[score]) for turn in turns_of(run) if turn["targets"]]
        mae = sum(abs(a - b) for a, b in pairs) / len(pairs)
        pearson = statistics.correlation(*zip(*pairs, strict=True))
        assert row == [score, f"{mae:.3f}", f"{pearson:.3f}", str(len(pairs))]
        assert len(cloud.all("circle")) == len(pairs)
    assert len(page.section("timelines").all("figure")) == 4 * 2


def test_a_constant_prediction_has_no_correlation(make_run, page_of):
    run = make_run(scores=("valence",))
    for turn in turns_of(run):
        turn["valence"] = 0.5
    assert page_of(run).section("regression").rows()[0][2] == "–"


def test_panels_that_do_not_apply_are_left_out(make_run, page_of):
    sentences = make_run(lengths=[1] * 20, history={"final": []})
    assert [section.attrs["id"] for section in page_of(sentences).all("section")] == [
        "classes",
        "confusion",
        "reliability",
        "errors",
    ]
    assert page_of(make_run(lengths=(), history={}, metrics={})).all("section") == []


@pytest.mark.parametrize("values", [[0.0], [3, 3], [-0.31, 0.77], [1e-9, 3e-9], [0.5, 1e30], [0.1 + 0.2, 0.3]])
def test_ticks_enclose_the_values(values):
    marks = ticks(values)
    assert marks[0] <= min(values) <= max(values) <= marks[-1]
    assert 2 <= len(marks) == len({f"{mark:g}" for mark in marks}) <= 8


def test_label_codes_are_distinct():
    labels = ["disgust", "disapproval", "disappointment", "dis", "di", "d", "", "disa", "LABEL_0", "LABEL_1"]
    assert len({swatch.code for swatch in swatches(labels).values()}) == len(labels)
