"""The command line: flags, then one call for each mode."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from erc_jax import modes
from erc_jax.allocator import keep_freed_memory
from erc_jax.errors import UserError

_EXAMPLES = """examples:
  erc-jax --config=one_pass:meld --workdir=runs/meld
  erc-jax --config=custom --config.data.train=mine.csv --workdir=runs/mine
  erc-jax --mode=eval --workdir=runs/mine [--input=FILE]
  erc-jax --mode=predict --workdir=runs/mine --input=FILE [--output=FILE]
  erc-jax --mode=report --workdir=runs/mine
"""
# Each mode's function, the flags it needs, and those it also takes.
_MODES = {
    "train": (modes.train, {"config"}, {"changes"}),
    "eval": (modes.evaluate, set(), {"input", "precision", "batch_rows"}),
    "predict": (modes.predict, {"input"}, {"output", "precision", "batch_rows"}),
    "report": (modes.report, set(), {"output"}),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


def _parse(argv: Sequence[str]) -> dict:
    parser = _Parser(
        "erc-jax",
        description="Emotion recognition in conversations. Set any key of a config with --config.KEY=VALUE.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--mode", choices=_MODES, default="train", help="train (or resume) by default")
    parser.add_argument("--workdir", required=True, help="the run's folder")
    parser.add_argument("--config", help="FILE.py or a packaged name, then :corpus,variant,...")
    parser.add_argument("--input", help="a CSV, TSV or JSON Lines file of turns")
    parser.add_argument("--output", help="where to write; predictions go to stdout by default")
    parser.add_argument("--precision", choices=("auto", "float32", "bfloat16"), help="the run's own by default")
    parser.add_argument("--batch_rows", type=int, help="rows of tokens to encode at once")
    keys = {word.partition("=")[0][2:] for word in argv if word.startswith("--config.")}
    for key in keys:
        parser.add_argument(f"--{key}", dest=key, help=argparse.SUPPRESS)
    flags = vars(parser.parse_args(argv))
    if keys:
        flags["changes"] = {key.removeprefix("config."): flags.pop(key) for key in sorted(keys)}
    _, needed, optional = _MODES[flags["mode"]]
    if empty := [name for name, value in flags.items() if value == ""]:
        parser.error(f"--{empty[0]} is empty")
    if missing := needed - flags.keys():
        parser.error(f"--mode={flags['mode']} needs --{min(missing)}")
    if extra := flags.keys() - needed - optional - {"mode", "workdir"}:
        parser.error(f"--mode={flags['mode']} takes no --{min(keys) if 'changes' in extra else min(extra)}")
    if flags.get("batch_rows", 1) < 1:
        parser.error("--batch_rows must be at least 1")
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
    except KeyboardInterrupt:
        print("erc-jax: interrupted. Training resumes when the same command is run again.", file=sys.stderr)
        return 130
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
