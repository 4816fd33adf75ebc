"""Runs a `JobTaker` inside a Celery worker."""

import threading

from celery.signals import worker_shutting_down

from runners.broker.app import TAKE_JOBS, hardware_queue, make_app, run_worker
from runners.home import number_setting
from runners.worker.taker import JobTaker

_STOP_PATIENCE = 20


def serve(taker: JobTaker) -> None:
    app = make_app(hardware_queue(taker.hardware))

    @app.task(name=TAKE_JOBS)
    def take_jobs(*_: object, **__: object) -> None:
        taker.take_jobs()

    def stop(**_: object) -> None:
        taker.stopping.set()

    # The timer finds the work when a wake-up is lost, or when the broker is out of reach.
    period = max(number_setting("PACEWATCH_CLAIM_SECONDS", 5), 0.1)

    def look_regularly() -> None:
        taker.take_jobs()
        while not taker.stopping.wait(period):
            taker.take_jobs()

    worker_shutting_down.connect(stop)
    threading.Thread(target=look_regularly, name="claim-timer", daemon=True).start()
    try:
        run_worker(app, "--pool=solo", f"--hostname={taker.hardware}@%h")
    finally:
        stop()
        # Lets a job on the timer's thread hand its lease back.
        taker.busy.acquire(timeout=_STOP_PATIENCE)
