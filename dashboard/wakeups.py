"""Tells Celery workers that the database has something for them, once it is committed."""

from functools import cache

from celery import Celery
from django.db import transaction

from dashboard.models import Job, Worker
from runners.broker.app import TAKE_JOBS, hardware_queue, make_app, publish

SERVER_QUEUE = "pacewatch.server"
SYNC = "pacewatch.sync"
ANALYSE = "pacewatch.analyse"
FORGES = "pacewatch.forges"
NOTIFY = "pacewatch.notify"
UPKEEP = "pacewatch.upkeep"
ALERTS = "pacewatch.alerts"
RETENTION = "pacewatch.retention"


@cache
def celery_app() -> Celery:
    return make_app(SERVER_QUEUE)


def wake_server(task: str) -> None:
    transaction.on_commit(lambda: publish(celery_app(), task, SERVER_QUEUE))


def wake_workers() -> None:
    transaction.on_commit(_wake_hardware_with_jobs)


def _wake_hardware_with_jobs() -> None:
    waiting = set(Job.objects.ready().values_list("hardware", flat=True).distinct())
    for hardware in Worker.objects.live().filter(draining=False).hardware():
        if hardware in waiting or "" in waiting:
            publish(celery_app(), TAKE_JOBS, hardware_queue(hardware))
