"""People who may sign in."""

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from runners.errors import InputError


def add_user(name: str, *, admin: bool) -> User:
    """Without a password: a sign-in link lets the person in."""
    try:
        with transaction.atomic():
            return User.objects.create_user(name, is_superuser=admin, is_staff=admin)
    except IntegrityError:
        raise InputError(f"There is a user named {name!r} already.") from None


def change_user(user: User, *, admin: bool | None, active: bool | None) -> None:
    if admin is not None:
        user.is_superuser = user.is_staff = admin
    if active is not None:
        user.is_active = active
    user.save(update_fields=["is_superuser", "is_staff", "is_active"])
