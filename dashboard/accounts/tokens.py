"""Issues and revokes API tokens."""

from django.utils import timezone

from dashboard.models import Project, Token
from dashboard.models.access import TokenQuerySet
from runners.errors import InputError


def issue_token(name: str, scope: str, project: Project | None) -> str:
    """Returns the secret, which cannot be shown again."""
    if not (name.isprintable() and 0 < len(name) <= 200):
        raise InputError("a token's name is one line of up to 200 characters")
    return Token.objects.issue(name, scope, project)


def revoke_tokens(tokens: TokenQuerySet) -> int:
    return tokens.active().update(revoked_at=timezone.now())
