"""The commit that drift is measured from."""

from dataclasses import dataclass

from dashboard.models import Commit, Project
from dashboard.repository.releases import branch_point, line_commit, release_tags


@dataclass(frozen=True)
class Baseline:
    # On the default branch: the release's own commit, or the one that its branch left.
    commit: Commit
    # A tag, or the start of a pinned commit's SHA.
    name: str
    pinned: bool
    # Whether `name` is off the default branch, so that `commit` only stands for it.
    stands_in: bool = False


def baseline_of(project: Project) -> Baseline | None:
    """The pinned commit, or else the highest release."""
    if project.baseline:
        commit = branch_point(project.baseline)
        name = project.baseline.tag or str(project.baseline)
        return Baseline(commit, name, True, commit != project.baseline) if commit else None
    for tag in release_tags(project):
        if commit := line_commit(tag):
            return Baseline(commit, tag.name, False, commit.pk != tag.commit_id)
    return None
