"""The child process that does one attempt: `python -m runners.worker.attempt FOLDER ROOT`.

It has no token and never talks to the server. The worker cancels it by killing it.
"""

import os
import sys
from pathlib import Path

from runners.engine.perform import Bench, perform
from runners.engine.workspace import Workspace
from runners.errors import PacewatchError
from runners.protocol.jobs import Assignment, Report
from runners.worker.spool import AttemptFolder


def main(folder: AttemptFolder, workspace_root: Path) -> None:
    assignment = Assignment.model_validate_json(folder.assignment.read_bytes())
    bench = Bench(
        Workspace(workspace_root, assignment.zone),
        packs=folder.path,
        variables=dict(os.environ),
        log=lambda line: print(line, flush=True),
    )
    try:
        report = perform(assignment.work, bench)
    except (PacewatchError, OSError) as error:
        report = Report(outcome="fault", message=str(error))
    folder.save(report)


if __name__ == "__main__":
    main(AttemptFolder(Path(sys.argv[1])), Path(sys.argv[2]))
