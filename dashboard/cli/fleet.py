"""`pacewatch fleet`"""

import argparse
import sys

from django.db.models import QuerySet

from dashboard.cli.state import open_state
from dashboard.fleet import control, overview
from dashboard.models import Alert, Project, Worker
from runners.errors import InputError
from runners.printable import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_status)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("status", help="show workers, budgets and alerts (the default)")

    budget = actions.add_parser("budget", help="limit a hardware's host-hours a day")
    budget.add_argument("hardware", metavar="HARDWARE")
    budget.add_argument("hours", metavar="HOURS", help="summed over its hosts, or `none`")
    budget.set_defaults(action=_budget)

    for name, action, summary in (
        ("drain", _drain, "let a host's workers finish their jobs, and give them no new ones"),
        ("resume", _resume, "give a drained host jobs again"),
        ("retire", _retire, "stop planning for a host that is gone, and clear its alert"),
    ):
        each = actions.add_parser(name, help=summary)
        each.add_argument("host", metavar="HOST")
        each.add_argument("--hardware", metavar="H", help="only the host's worker for this one")
        each.set_defaults(action=action)

    pool = actions.add_parser("retire-pool", help="stop waiting for throwaway workers")
    pool.add_argument("hardware", metavar="HARDWARE")
    pool.set_defaults(action=_retire_pool)


def run(args: argparse.Namespace) -> int:
    open_state()
    args.action(args)
    return 0


def _status(_: argparse.Namespace) -> None:
    fleet = overview.fleet(Project.objects.all())
    for hardware in fleet:
        limit = "no budget" if hardware.budget_hours is None else f"of {hardware.budget_hours:g} h"
        print(
            f"{hardware.name}: {hardware.used_hours:.2f} h used today ({limit}), "
            f"{hardware.queued} queued{', a pool of throwaway workers' if hardware.pool else ''}"
        )
        for each in hardware.workers:
            jobs = [f"job {now.attempt.job_id}: {now.step}" for now in each.running]
            doing = "; ".join(jobs) or each.worker.problem
            print(f"  {each.worker.host}  {each.state}  {doing}".rstrip())
    for alert in Alert.objects.open().order_by("pk"):
        print(f"Alert ({alert.project or 'fleet'}): {printable(alert.text)}")
    if not fleet:
        print("No worker has been heard yet. Start one with `pacewatch worker`.", file=sys.stderr)


def _budget(args: argparse.Namespace) -> None:
    try:
        hours = None if args.hours == "none" else float(args.hours)
    except ValueError:
        raise InputError(f"HOURS is a number or `none`, not {args.hours!r}") from None
    control.set_budget(args.hardware, hours)
    if hours and args.hardware not in Worker.objects.enrolled().hardware():
        print(f"The budget is set, but {args.hardware} has no worker yet.", file=sys.stderr)


def _drain(args: argparse.Namespace) -> None:
    for worker in _named(args):
        control.set_draining(worker, True)
    print("It can be stopped once `pacewatch fleet` shows it as drained.", file=sys.stderr)


def _resume(args: argparse.Namespace) -> None:
    for worker in _named(args):
        control.set_draining(worker, False)


def _retire(args: argparse.Namespace) -> None:
    for worker in _named(args):
        control.retire(worker)


def _retire_pool(args: argparse.Namespace) -> None:
    if not control.retire_pool(args.hardware):
        known = ", ".join(Worker.objects.enrolled().filter(ephemeral=True).hardware()) or "none"
        raise InputError(f"there is no pool for {args.hardware!r}. There are: {known}")


def _named(args: argparse.Namespace) -> QuerySet[Worker]:
    workers = Worker.objects.enrolled().present().filter(host=args.host)
    workers = workers.filter(hardware=args.hardware) if args.hardware else workers
    if not workers:
        known = ", ".join(sorted(map(str, Worker.objects.enrolled().present()))) or "none"
        raise InputError(f"there is no such worker on {args.host!r}. There are: {known}")
    return workers
