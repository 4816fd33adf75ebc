"""Limits tries at passwords. The count is in the database, which all web processes share."""

from datetime import timedelta

from django.utils import timezone

from dashboard.models import SignInTry
from runners.protocol.fields import digest

PERIOD = timedelta(minutes=5)
TRIES_PER_NAME = 5
# Higher, since behind a proxy everyone has one address.
TRIES_PER_ADDRESS = 50


def admit(username: str, address: str) -> bool:
    """Counts the try before the password is checked, so that parallel tries gain nothing."""
    SignInTry.objects.filter(made_at__lt=timezone.now() - PERIOD).delete()
    this = SignInTry.objects.create(username=digest(username.casefold()), address=address[:64])
    admitted = (
        SignInTry.objects.filter(username=this.username).count() <= TRIES_PER_NAME
        and SignInTry.objects.filter(address=this.address).count() <= TRIES_PER_ADDRESS
    )
    if not admitted:  # Or else a stream of refused tries would keep the owner out for ever.
        this.delete()
    return admitted


def forgive(username: str) -> None:
    SignInTry.objects.filter(username=digest(username.casefold())).delete()
