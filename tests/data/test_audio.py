import io

import numpy as np
import pytest
import soundfile

from erc_jax.data import audio
from erc_jax.data.conversation import Clip
from erc_jax.data.load import load_data
from erc_jax.data.tables import read_table
from erc_jax.settings import DataSettings

FORMATS = {"wav": ("WAV",), "flac": ("FLAC",), "mp3": ("MP3",), "ogg": ("OGG",), "opus": ("OGG", "OPUS")}


def sweep(rate, start=0, end=6):
    time = np.arange(start * rate, end * rate) / rate
    return 0.5 * np.sin(2 * np.pi * (200 + 30 * time) * time)


def encoded(suffix, rate=48000):
    file, (kind, *subtype) = io.BytesIO(), FORMATS[suffix]
    soundfile.write(file, sweep(rate)[:, None] * [1.5, 0.5], rate, *subtype, format=kind)
    return file.getvalue()


@pytest.mark.parametrize(("suffix", "rate"), [*((suffix, 48000) for suffix in FORMATS), ("wav", 8000), ("flac", 44100)])
def test_any_stretch_of_any_format_is_16_khz_mono(suffix, rate, write, capfd):
    path = str(write(f"a.{suffix}", encoded(suffix, rate)))
    assert audio.span(Clip(path)) == (0, 6)
    for start, end in ((0, 6), (3, 4)):
        error = audio.read(Clip(path, start, end)) - sweep(16000, start, end)
        assert error.std() < 0.02
    assert not capfd.readouterr().err


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_cut_short_is_refused(suffix, write, refusal, capfd):
    content = encoded(suffix)
    path = str(write(f"a.{suffix}", content[: len(content) * 3 // 4]))
    assert refusal(audio.span, Clip(path)).startswith(f"{path}: ")
    assert "cut short" in refusal(audio.span, Clip(path))
    assert not capfd.readouterr().err


def test_a_wav_written_to_a_pipe_is_whole(write):
    content = encoded("wav")
    assert audio.span(Clip(str(write("a.wav", content[:40] + b"\xff" * 4 + content[44:])))) == (0, 6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"hello", "not WAV"),
    ],
)
def test_what_is_not_audio_is_named(content, cause, write, refusal):
    assert cause in refusal(audio.check_all, [Clip(str(write("a.wav", content)))])


def test_a_file_that_changes_is_checked_again(write, refusal):
    clips = [Clip(str(write("a.wav", encoded("wav"))))]
    assert audio.check_all(clips) == audio.check_all(clips)
    write("a.wav", encoded("wav")[:999])
    assert "cut short" in refusal(audio.check_all, clips)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "audio,start,end,votes\nx/a.wav,1.5,1:02,anger:2;joy:1\n"),
        ("a.csv", 'File;Start;End;Votes\nx/a.wav;1,5;0:01:02;"Anger, joy, anger"\n'),
        ("a.csv", "audio,start,end,votes_anger,Joy votes,votes_fear,total votes\nx/a.wav,1.5,62,2,1.0,,3\n"),
        ("a.csv", "audio,start,end,votes\nx/a.wav,1.5,62,\"{'anger': 2, 'joy': 1}\"\n"),
        ("a.jsonl", '{"audio": "x/a.wav", "start": 1.5, "end": 62, "votes": {"anger": 2, "joy": 1, "fear": 0}}'),
        ("a.jsonl", '{"audio": "x/a.wav", "start": 1.5, "end": 62, "votes": ["anger", "joy", "anger"]}'),
    ],
)
def test_clips_and_votes_as_people_write_them(name, content, write, tmp_path):
    [turn] = read_table(write(name, content), extras=["votes"])[0].turns
    assert turn.audio == Clip(str(tmp_path / "x/a.wav"), 1.5, 62, "x/a.wav")
    assert (turn.votes, turn.label) == ({"anger": 2, "joy": 1}, "anger")
    assert read_table(tmp_path / name)[0].turns[0].label is None


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("soon,,a", "start is 'soon'"),
        ("2,1,a", "not after its start"),
        (",,a:0.5", "whole number"),
        (",,joy 3", "unclear"),
    ],
)
def test_bad_cells(row, cause, write, refusal):
    message = refusal(read_table, write("a.csv", f"audio,start,end,votes\na.wav,{row}\n"), extras=["votes"])
    assert "a.csv, line 2" in message
    assert cause in message


def test_a_folder_is_its_audio_files(write, tmp_path):
    for name in ("b.WAV", "deep/a.opus", "._b.wav", ".git/c.wav", "notes.txt"):
        write(name, b"")
    assert [each.id for each in read_table(tmp_path)] == ["b.WAV", "deep/a.opus"]


def test_dev_holds_out_speakers(speech):
    splits = load_data(DataSettings(train=speech["data.train"]), 0, votes=True).splits
    train, dev = ({each.turns[0].speaker for each in splits[name]} for name in ("train", "dev"))
    assert (len(train), len(dev), train & dev) == (3, 1, set())


@pytest.mark.parametrize(
    ("way", "tied"),
    [("learn", [12, 4, 4]), ("dev", [0, 4, 4]), ("test", [0, 0, 4, 20]), ("class", [0, 0, 4])],
)
def test_no_tie_is_both_used_and_tested(way, tied, speech):
    files = {name: speech[f"data.{name}"] for name in ("train", "dev", "test")}
    splits = load_data(DataSettings(**files, ties=way), 0, votes=True).splits
    assert [sum(each.turns[0].tied for each in split) for split in splits.values()] == tied
    assert sum(each.turns[0].label == "no majority" for each in splits["train"]) == 16 * (way == "class")
