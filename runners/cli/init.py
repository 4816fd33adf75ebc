"""`pacewatch init`"""

import argparse
import sys
from pathlib import Path

from runners.errors import InputError
from runners.suite.loading import SUITE_FILE, preset_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=["vllm"], help="start from a ready suite")


def run(args: argparse.Namespace) -> int:
    try:
        with Path(SUITE_FILE).open("x", encoding="utf-8") as file:
            file.write(preset_text(args.preset or "starter"))
    except FileExistsError:
        raise InputError(f"{SUITE_FILE} exists already; move it away first") from None
    except OSError as error:
        raise InputError(f"cannot write {SUITE_FILE}: {error.strerror}") from None
    print(
        f"Wrote {SUITE_FILE}. Adapt it, then try it with: pacewatch compare HEAD~1 HEAD",
        file=sys.stderr,
    )
    return 0
