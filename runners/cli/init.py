"""`pacewatch init`"""

import argparse
import sys
from pathlib import Path

from runners.errors import InputError
from runners.suite.loading import SUITE_FILE, preset_text

_NOT_THE_PRODUCT = ("test", "tests", "benchmarks", "docs", "examples", "scripts", "tools")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=["vllm"], help="start from a ready suite")


def run(args: argparse.Namespace) -> int:
    text = preset_text(args.preset) if args.preset else _starter()
    try:
        with Path(SUITE_FILE).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{SUITE_FILE} exists already; move it away first") from None
    except OSError as error:
        raise InputError(f"cannot write {SUITE_FILE}: {error.strerror}") from None
    print(
        f"Wrote {SUITE_FILE}. Adapt it, then try it with: pacewatch compare HEAD~1 HEAD",
        file=sys.stderr,
    )
    return 0


def _starter() -> str:
    """It times the import of this folder's own package, if it has one."""
    text = preset_text("starter")
    found = sorted([*Path().glob("src/*/__init__.py"), *Path().glob("*/__init__.py")], key=_rank)
    packages = [each.parent for each in found if _rank(each) < 2]
    if not packages:
        return text
    if Path("pyproject.toml").exists() or Path("setup.py").exists():
        text = text.replace('# commands = ["uv', 'commands = ["uv')
    return text.replace("import json", f"import {packages[0].name}")


def _rank(marker: Path) -> int:
    name = marker.parent.name
    if not name.isidentifier() or name in _NOT_THE_PRODUCT:
        return 2
    return 0 if name == Path.cwd().name.lower().replace("-", "_") else 1
