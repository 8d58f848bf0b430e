"""The command line: flags, then one call for each mode."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from erc_jax import modes
from erc_jax.allocator import keep_freed_memory
from erc_jax.errors import Preempted, UserError

_EXAMPLES = """examples:
  erc-jax --config=one_pass:meld --workdir=runs/meld
  erc-jax --config=custom --config.data.train=mine.csv --workdir=runs/mine
  erc-jax --mode=eval --workdir=runs/mine [--input=FILE]
  erc-jax --mode=predict --workdir=runs/mine --input=FILE [--output=FILE]
  erc-jax --mode=report --workdir=runs/mine
  erc-jax --mode=sweep --config=cled:meld --sweep.seed=0,1,2 --sweep.objectives.cled.alpha=0,0.8 --workdir=runs/alpha
  erc-jax --mode=compare --workdir=runs/alpha/GROUP --against=runs/alpha/OTHER
  erc-jax --mode=plan --config=one_pass:meld,pod --devices=8
"""
# Each mode's function, the flags it needs, and those it also takes.
_MODES = {
    "train": (modes.train, {"config"}, {"changes"}),
    "eval": (modes.evaluate, set(), {"input", "features", "scale", "precision", "batch_rows"}),
    "predict": (modes.predict, {"input"}, {"output", "features", "lexicon", "precision", "batch_rows"}),
    "report": (modes.report, set(), {"output"}),
    "sweep": (modes.sweep, {"config"}, {"changes", "values", "metrics", "part"}),
    "prepare": (modes.prepare, {"config"}, {"changes"}),
    "plan": (modes.plan, {"config"}, {"changes", "devices"}),
    "compare": (modes.compare, {"against"}, {"split", "metric"}),
}
# Flags that begin so are gathered under one name.
_FAMILIES = {"config.": "changes", "sweep.": "values"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


def _parse(argv: Sequence[str]) -> dict:
    parser = _Parser(
        "erc-jax",
        description="Emotion recognition in conversations. Set any key of a config with --config.KEY=VALUE, "
        "or in a sweep give it several values with --sweep.KEY=A,B.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--mode", choices=_MODES, default="train", help="train (or resume) by default")
    parser.add_argument("--workdir", help="the run's folder, or its gs:// address")
    parser.add_argument("--devices", type=int, help="how many to plan for; by default this machine's own")
    parser.add_argument("--part", help="I/N trains every Nth run of a sweep, from the Ith, and makes no tables")
    parser.add_argument("--config", action="append", help="FILE.py or a packaged name, then :corpus,variant,...")
    parser.add_argument("--input", help="a CSV, TSV or JSON Lines file of turns, an audio file, or a folder of audio")
    parser.add_argument("--output", help="where to write; predictions go to stdout by default")
    parser.add_argument("--precision", choices=("auto", "float32", "bfloat16"), help="the run's own by default")
    parser.add_argument("--batch_rows", type=int, help="rows of tokens to encode at once")
    parser.add_argument("--features", help="an .npz file of vectors by text, for the turns of --input")
    parser.add_argument("--lexicon", help="the NRC-VAD file; predictions then have the words nearest their scores")
    parser.add_argument("--scale", help="LOW,HIGH of the scores in --input, if not those of the training data")
    parser.add_argument("--metrics", help="the columns of a sweep's Markdown table, with commas between")
    parser.add_argument("--against", help="the run, or folder of runs, to compare --workdir's with")
    parser.add_argument("--split", choices=("dev", "test"), help="where to compare; test by default")
    parser.add_argument("--metric", help="what to compare; by default what chose the checkpoint")
    names = (word.partition("=")[0][2:] for word in argv if word.startswith("--"))
    keys = dict.fromkeys(name for name in names if name.startswith(tuple(_FAMILIES)))
    for key in keys:
        parser.add_argument(f"--{key}", dest=key, help=argparse.SUPPRESS)
    flags = vars(parser.parse_args(argv))
    shown = {}
    for prefix, name in _FAMILIES.items():
        if own := sorted(key for key in keys if key.startswith(prefix)):
            flags[name], shown[name] = {key.removeprefix(prefix): flags.pop(key) for key in own}, own[0]
    if "config" in flags and flags["mode"] not in ("sweep", "prepare"):
        flags["config"] = flags["config"][-1]
    _, needed, optional = _MODES[flags["mode"]]
    if flags["mode"] in ("prepare", "plan"):
        flags.pop("workdir", None)  # They take the training command as it is, and write nothing there.
    else:
        needed = needed | {"workdir"}
    if empty := [name for name, value in flags.items() if value == ""]:
        parser.error(f"--{empty[0]} is empty")
    if missing := needed - flags.keys():
        parser.error(f"--mode={flags['mode']} needs --{min(missing)}")
    if extra := flags.keys() - needed - optional - {"mode"}:
        parser.error(f"--mode={flags['mode']} takes no --{shown.get(min(extra), min(extra))}")
    if flags.get("batch_rows", 1) < 1:
        parser.error("--batch_rows must be at least 1")
    if not 1 <= flags.get("devices", 1) <= 1024:
        parser.error("--devices must be from 1 to 1024")
    return flags


def main(argv: Sequence[str]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        flags = _parse(argv)
        _MODES[flags.pop("mode")][0](**flags)  # type: ignore[operator]
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        print("erc-jax: error:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 2
    except (KeyboardInterrupt, Preempted) as stop:
        print("erc-jax: interrupted. Training resumes when the same command is run again.", file=sys.stderr)
        return 143 if isinstance(stop, Preempted) else 130
    return 0


def run() -> NoReturn:
    keep_freed_memory()
    log = logging.getLogger("erc_jax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()
