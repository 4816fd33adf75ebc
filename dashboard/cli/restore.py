"""`pacewatch restore`"""

import argparse
import sys
from pathlib import Path

from dashboard.backups.revocations import revoke_again
from dashboard.backups.server import restore
from dashboard.cli.state import open_state
from dashboard.models import Project


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="from `pacewatch backup`")


def run(args: argparse.Namespace) -> int:
    if kept := restore(args.file):
        print(f"The database that was replaced is kept as {kept}.", file=sys.stderr)
    open_state()
    if not kept or (revoked := revoke_again(kept)) is None:
        print("If a token was revoked since the backup, it works again.", file=sys.stderr)
    elif revoked:
        print(f"Tokens that were revoked since the backup stay so: {revoked}.", file=sys.stderr)
    # The mirrors may be missing, or ahead of the backup.
    count = Project.objects.update(sync_wanted=True)
    print(f"Restored {args.file}. Projects: {count}.", file=sys.stderr)
    return 0
