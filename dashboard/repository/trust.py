"""Whose code a commit is. A forge serves any fork's commit by its SHA, as if it were its own."""

from dashboard.models import Approval, Commit
from dashboard.repository.mirror import Mirror
from runners.git import GitError


def is_foreign(commit: Commit) -> bool:
    """Whether the commit may be from outside.

    It is, unless something shows that a user with write access put it in the repository.
    """
    if commit.position is not None:
        return False
    # A pull request, merge group or job that was not from a fork vouches for the commit, even after
    # its branch has been deleted.
    own_pulls = commit.project.pull_requests.filter(head_sha=commit.sha, fork=False)
    own_groups = commit.project.merge_groups.filter(head_sha=commit.sha, fork=False)
    if own_pulls.exists() or own_groups.exists() or commit.jobs.filter(fork=False).exists():
        return False
    own_refs = ["--branches", "--tags", "--glob=refs/pacewatch/hea[d]"]
    try:
        return bool(Mirror(commit.project).run("rev-list", "-1", commit.sha, "--not", *own_refs))
    except GitError:
        return True


def is_approved(commit: Commit) -> bool:
    return Approval.objects.filter(commit=commit).exists()


def approval_wanted(*commits: Commit | None) -> str:
    """Why these commits may not run yet. Empty if they may."""
    for commit in commits:
        if commit and commit.fetched and is_foreign(commit) and not is_approved(commit):
            return (
                f"{commit} is on no branch or tag of the repository, so it runs only once a "
                "maintainer approves it, with the Compare page's button or on the server: "
                f"pacewatch project approve {commit.project} {commit.sha}"
            )
    return ""
