"""`pacewatch worker`"""

import argparse
import logging
import os

from pydantic import TypeAdapter, ValidationError

from runners.broker.app import hardware_queue, make_app
from runners.client import Client
from runners.errors import InputError, TransientError
from runners.protocol.fields import HardwareName
from runners.redaction import RedactingFormatter
from runners.worker.celery_app import serve
from runners.worker.config import Config, forks_allowed
from runners.worker.secrecy import hide_secrets
from runners.worker.taker import JobTaker

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hardware", required=True, metavar="NAME", help="this host's class, such as a100-40gb"
    )
    parser.add_argument(
        "--no-forks",
        action="store_true",
        help="refuse jobs that run a fork's code (or set PACEWATCH_FORKS=no)",
    )
    parser.add_argument(
        "--sandbox",
        default=os.environ.get("PACEWATCH_SANDBOX", ""),
        metavar="COMMAND",
        help="run each job's installs and benchmarks under this command, which must let them "
        "write to {zone} and {attempt} (or set PACEWATCH_SANDBOX)",
    )
    parser.epilog = "Reads PACEWATCH_URL, PACEWATCH_TOKEN (a worker token) and REDIS_URL."


def run(args: argparse.Namespace) -> int:
    try:
        TypeAdapter(HardwareName).validate_python(args.hardware)
    except ValidationError:
        raise InputError(
            f"{args.hardware!r} cannot name hardware: use up to 64 letters, digits and ._-"
        ) from None
    if not os.environ.get("PACEWATCH_TOKEN"):
        raise InputError(
            "set PACEWATCH_TOKEN to a token from `pacewatch token create NAME --scope worker`"
        )
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("runners").setLevel(logging.INFO)
    config = Config(args.hardware, forks_allowed() and not args.no_forks, args.sandbox)
    taker = JobTaker(Client.from_environment(), config)
    app = make_app(hardware_queue(args.hardware))
    hide_secrets()
    try:
        taker.announce()
    except TransientError as error:
        logger.warning("%s (trying again shortly)", error)
    logger.info("taking jobs for hardware %s from %s", args.hardware, taker.client.url)
    serve(app, taker)
    return 0
