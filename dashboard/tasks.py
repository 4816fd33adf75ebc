"""The server's Celery tasks, and the timetable on which the scheduler sends them."""

from collections.abc import Callable

from celery import Celery
from django.db import close_old_connections

from dashboard import wakeups
from dashboard.history.sync import sync_due_projects
from dashboard.incidents.analysis import analyse
from dashboard.jobs import leasing, planning


def upkeep() -> None:
    leasing.expire_abandoned()
    planning.plan_nightly()
    wakeups.wake_workers()


# Each task's work, and how many seconds apart the scheduler sends it.
TASKS: dict[str, tuple[Callable[[], None], float]] = {
    wakeups.SYNC: (sync_due_projects, 3),
    wakeups.ANALYSE: (analyse, 2),
    wakeups.UPKEEP: (upkeep, 15),
}


def app_with_tasks() -> Celery:
    app = wakeups.celery_app()
    for name, (work, _) in TASKS.items():
        app.task(name=name)(_as_task(work))
    app.conf.beat_schedule = {
        name: {"task": name, "schedule": seconds, "options": {"expires": seconds * 2}}
        for name, (_, seconds) in TASKS.items()
    }
    return app


def _as_task(work: Callable[[], None]) -> Callable[..., None]:
    # Whoever can reach the broker can send arguments, so none are used.
    def task(*_: object, **__: object) -> None:
        close_old_connections()
        work()

    return task
