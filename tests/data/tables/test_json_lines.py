import pytest

from erc_jax.data.tables import read_table


def test_numbers_stay_as_written_and_null_is_blank(rows_in):
    content = (
        '\ufeff{"conversation": 1.1, "speaker": 0, "text": 42, "label": 0}\r\n\r\n'
        '{"Conversation": 1.10, "speaker": null, "TEXT": null, "label": null, "other": [{}]}'
    )
    assert rows_in(content, "a.txt") == [("1.1", "0", "42", "0"), ("1.10", "", "", None)]


def test_scores_and_features_need_no_text(write):
    path = write("a.jsonl", '{"scores": {"valence": -1, "power": null}, "features": {"audio": [1, 2.5]}}')
    [turn] = read_table(path, labelled=True)[0].turns
    assert turn.scores == {"valence": -1.0}
    assert turn.features["audio"].tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a",}', "not valid JSON"),
        ('["a"]', "not a JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ('{"text": "a", "text": "b"}', "the key 'text' is given twice"),
        ('{"text": ["a"]}', "'text' must be a string, a number or null, not a list"),
        ('{"text": "a", "label": NaN}', "'label' must be a string, a number or null, not NaN"),
        ('{"text": "\\ud83d"}', "lone surrogate"),
        ('{"text": "a", "scores": 1}', "'scores' must be an object"),
        ('{"text": "a", "scores": {"valence": "1"}}', "the score 'valence' must be a finite number"),
        ('{"text": "a", "features": {"audio": [1]}}', "but the first turn's are absent"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named_with_their_line(rows_in, refusal, line, cause):
    message = refusal(rows_in, '{"text": "fine"}\n\n' + line, "a.jsonl")
    assert "a.jsonl, line 3: " in message
    assert cause in message


def test_one_array_is_not_json_lines(rows_in, refusal):
    assert "this is one JSON array" in refusal(rows_in, '[\n  {"text": "a"}\n]\n', "a.json")
