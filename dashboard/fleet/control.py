"""What an operator can do to workers and budgets, from a page, the API or a command."""

from pydantic import TypeAdapter, ValidationError

from dashboard import wakeups
from dashboard.jobs import states
from dashboard.models import Budget, Job, Worker
from dashboard.models.jobs import LIVE_FOR
from runners.errors import InputError
from runners.protocol.fields import HardwareName

_MOST_HOURS = 1_000_000


def set_draining(worker: Worker, draining: bool) -> None:
    """A draining worker finishes its current job, and gets no new one, even after a restart."""
    worker.draining = draining
    worker.save(update_fields=["draining"])
    wakeups.wake_workers()


def retire(worker: Worker) -> None:
    """Marks a worker as gone for good. Its results stay, and it is active again if it checks in."""
    if worker.live:
        raise InputError(
            f"{worker} was heard within the last {LIVE_FOR.total_seconds():.0f} seconds. "
            "Drain it and stop it, and retire it once it has been silent for that long."
        )
    worker.retired = True
    worker.save(update_fields=["retired"])


def retire_pool(hardware: str) -> bool:
    """Stops planning and waiting for a pool, until one of it checks in. False if there is none."""
    pool = Worker.objects.enrolled().filter(hardware=_checked(hardware), ephemeral=True)
    if pool.live().exists():
        raise InputError(f"The pool of {hardware} still has a worker. Stop it, and then retire it.")
    return bool(pool.update(retired=True))


def set_budget(hardware: str, hours: float | None) -> None:
    """Sets the host-hours a day, summed over the hardware's hosts. None removes the limit."""
    _checked(hardware)
    if hours is None:
        Budget.objects.filter(hardware=hardware).delete()
    elif 0 < hours <= _MOST_HOURS:
        Budget.objects.update_or_create(hardware=hardware, defaults={"hours": hours})
    else:
        raise InputError(
            f"a budget is a number of hours above 0, not {hours:g}. To stop all work, drain."
        )
    states.unmark_over_budget(Job.objects.filter(hardware__in=[hardware, ""]))
    wakeups.wake_workers()


def _checked(hardware: str) -> str:
    try:
        return TypeAdapter(HardwareName).validate_python(hardware)
    except ValidationError:
        raise InputError(f"{hardware!r} cannot name hardware") from None
