"""`pacewatch doctor`"""

import argparse
import json
import os
from dataclasses import asdict

from runners.errors import ExitCode
from runners.redaction import redact
from runners.worker.checks import CHECKS
from runners.worker.config import Config, forks_allowed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.epilog = (
        "Run it as the worker's user, with the worker's environment. "
        "It exits 3 if there is a problem, and 0 if there are only warnings."
    )


def run(args: argparse.Namespace) -> int:
    config = Config("doctor", forks_allowed(), os.environ.get("PACEWATCH_SANDBOX", ""))
    found = [(check.__name__, finding) for check in CHECKS for finding in check(config)]
    if args.json:
        rows = [{"check": n, **asdict(f), "text": redact(f.text)} for n, f in found]
        print(json.dumps(rows, indent=2))
    else:
        for name, finding in found:
            print(f"{finding.level:<8} {name:<8} {redact(finding.text)}")
            if finding.remedy:
                print(f"{'':<17} {finding.remedy}")
    fit = all(finding.level != "problem" for _, finding in found)
    return ExitCode.PASS if fit else ExitCode.BROKEN
