import re
import subprocess
import sys

import pytest

from erc_jax.reporting import report
from erc_jax.reporting.page import Panel

MARKUP = "\"'></svg><i>&amp;"


def run_named(make_run, word, target):
    run = make_run(
        **{target: (word, "other")},
        attention=True,
        name=word,
        select=word,
        settings={"encoder": {"name": word}, word: word},
        metrics={"dev": {word: 0.5}, "test": {word: 0.5}},
        history={stage: [{"step": 1, "epoch": 1, "loss": 1.0, "dev": {word: 0.5}}] for stage in (word, "final")},
    )
    for turns in run.conversations:
        for turn in turns:
            turn.update(conversation=word, speaker=word, text=word)
    return run


@pytest.mark.parametrize("target", ["labels", "scores"])
def test_users_strings_stay_text(make_run, page_of, target):
    plain, marked = (page_of(run_named(make_run, word, target)) for word in ("plain", MARKUP))
    assert [(e.tag, list(e.attrs)) for e in marked.walk()] == [(e.tag, list(e.attrs)) for e in plain.walk()]
    assert {said.text for said in marked.all(css="said")} == {f"{MARKUP} {MARKUP}"}
    assert marked.text.count(MARKUP) == plain.text.count("plain")


def test_the_page_can_be_written_as_utf8(make_run):
    run = make_run()
    run.conversations[0][0]["text"] = "你好 😀 \ud83d\x00"
    assert "你好 😀 \ufffd\ufffd".encode() in report.render(run).encode()


@pytest.mark.parametrize("scores", [(), ("valence",)])
def test_nothing_is_loaded_from_outside(make_run, page_of, scores):
    run = make_run(scores=scores, attention=True)
    assert not re.search(r"<script|<link|<img|src=|url\(|@import|://", report.render(run))
    page = page_of(run)
    links = [element.attrs["href"] for element in page.walk() if "href" in element.attrs]
    assert links == [f"#{section.attrs['id']}" for section in page.all("section")]


@pytest.mark.parametrize("targets", [{"labels": tuple(f"label {n}" for n in range(28))}, {"scores": ("valence",)}])
def test_size_is_bounded_and_the_selection_stated(make_run, targets):
    history = [{"step": n, "epoch": n / 10, "loss": 1 / n, "dev": {"mae": 1 / n}} for n in range(1, 5000)]
    run = make_run(lengths=[2000] + [50] * 100, history={"final": history}, **targets)
    text = "long " * 20_000
    for turns in run.conversations:
        weights = [1 / len(turns)] * len(turns)
        for turn in turns:
            turn.update(text=text, speaker=text, conversation=text, attention=weights)
    page = report.render(run)
    assert len(page.encode()) < 1_000_000
    for statement in ("12 of the 101 conversations", "2,000 turns", "turns 0 to 39 shown", "thinned evenly to 200"):
        assert statement in page


def test_only_the_commonest_of_many_classes_are_shown(make_run, page_of):
    run = make_run(labels=tuple(f"label {n}" for n in range(60)))
    run.conversations[0][0]["label"] = "label 59"
    page = page_of(run)
    for name in ("classes", "confusion"):
        labels = [row[0] for row in page.section(name).rows()]
        assert (len(labels), labels[-1]) == (40, "label 59")
        assert "the 40 commonest of 60 classes" in page.section(name).text


def test_a_panel_is_added_by_listing_it(make_run, page_of, monkeypatch):
    monkeypatch.setattr(report, "PANELS", [lambda run: None, lambda run: Panel("mine", "Mine", f"<b>{run.name}")])
    assert [section.text for section in page_of(make_run()).all("section")] == ["Mine <b>trial"]


def test_reporting_imports_neither_jax_nor_training(pytestconfig):
    code = "import sys, erc_jax.reporting.report; print({'jax', 'erc_jax.training'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=pytestconfig.rootpath) == "set()\n"
