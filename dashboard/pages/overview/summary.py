"""What the overview and the home page say of one project."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Window as Ranking
from django.db.models.functions import RowNumber

from dashboard.incidents.headlines import Headline, brief_headlines
from dashboard.models import Alert, Case, Commit, Coverage, Direction, Project
from dashboard.pages.widgets.arrangement import index_of
from dashboard.pages.widgets.standing import Wording, wording_of
from dashboard.series.index import SeriesIndex
from dashboard.series.points import Window
from dashboard.series.standing import Standing, standing_of
from dashboard.series.status import Status, statuses, statuses_over

_MOST_LISTED = 5
# Until so many jobs have ended, a project is new, and its page fills in as they do.
_NEW = 10


@dataclass(frozen=True)
class Overview:
    project: Project
    index: SeriesIndex
    standing: Standing
    # The statuses of the watched series, with the greatest concern first.
    statuses: Sequence[Status]
    # None where each series' movement is over its own recent points.
    window: Window | None

    @classmethod
    def of(cls, project: Project, commits: int | None = None) -> "Overview":
        index = index_of(project)
        if commits is None:
            window, found = None, statuses(index, index.watched)
        else:
            window, found = statuses_over(index, index.watched, commits)
        found.sort(key=lambda each: each.concern, reverse=True)
        return cls(project, index, standing_of(project), found, window)

    @property
    def wording(self) -> Wording:
        return wording_of(self.standing)

    @property
    def empty(self) -> frozenset[int]:
        """The watched series without any point, as after their import was undone."""
        placed = statuses(self.index, self.index.watched) if self.window else self.statuses
        return frozenset(s.pk for s in self.index.watched) - {each.series.pk for each in placed}

    @cached_property
    def tip(self) -> Commit | None:
        return self.project.commits.on_branch().last()

    @cached_property
    def behind(self) -> int:
        """How many commits have come since the last measured one."""
        newest = max((each.position for each in self.statuses), default=0)
        return (self.tip.position or 0) - newest if self.tip else 0

    @property
    def regressions(self) -> list[Headline]:
        return [each for each in self._headlines if each.incident.direction == Direction.REGRESSION]

    @property
    def improvements(self) -> list[Headline]:
        return [each for each in self._headlines if each.incident.direction != Direction.REGRESSION]

    @cached_property
    def alerts(self) -> list[Alert]:
        return list(Alert.objects.open().concerning(self.project).order_by("-pk")[:_MOST_LISTED])

    @cached_property
    def failing(self) -> list[tuple[Case, Commit]]:
        """Some cases whose newest result is broken or invalid, each with that commit."""
        cases = list(self.project.cases.exclude(failed_at=None).order_by("pk")[:_MOST_LISTED])
        commits = self.project.commits.filter(position__in=[case.failed_at for case in cases])
        at = {commit.position: commit for commit in commits}
        return [(case, at[case.failed_at]) for case in cases if case.failed_at in at]

    @cached_property
    def stale(self) -> list[tuple[Status, int]]:
        """Some stale series, each with how many commits have come since its newest point."""
        found = [each for each in self.statuses if each.coverage == Coverage.STALE]
        tip = self.tip.position or 0 if self.tip else 0
        return [(each, tip - each.position) for each in found[:_MOST_LISTED]]

    @property
    def unlisted_gaps(self) -> int:
        listed = len(self.alerts) + len(self.failing) + len(self.stale)
        return self.standing.gaps - listed - self.standing.analysis_behind

    @cached_property
    def waiting(self) -> int:
        return self.project.jobs.unfinished().count()

    @property
    def filling(self) -> bool:
        return bool(self.waiting) and self.project.jobs.count() - self.waiting <= _NEW

    @cached_property
    def _headlines(self) -> list[Headline]:
        """The largest unresolved incidents of each direction."""
        rank = Ranking(RowNumber(), partition_by="direction", order_by=["-impact", "pk"])
        ranked = self.project.incidents.unresolved().annotate(rank=rank)
        largest = ranked.filter(rank__lte=_MOST_LISTED).with_commits().order_by("-impact", "pk")
        return brief_headlines(largest, self.index)
