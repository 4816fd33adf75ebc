"""Sends plain-text e-mail through the SMTP server that the environment names."""

import os
import smtplib
import ssl
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from urllib.parse import urlsplit

from django.conf import settings

from dashboard.notifications.notices import Notice
from runners.errors import InputError, TransientError
from runners.protocol.fields import digest

_PORTS = {"starttls": 587, "tls": 465, "none": 25}


@dataclass(frozen=True)
class Smtp:
    host: str
    port: int
    security: str
    sender: str
    user: str
    password: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Smtp":
        """A wrong setting counts as an outage, so that mail waits until it is put right."""
        host, port, security, sender, user, password = (
            os.environ.get(f"PACEWATCH_SMTP_{name}", "")
            for name in ("HOST", "PORT", "SECURITY", "FROM", "USER", "PASSWORD")
        )
        security = security.lower() or "starttls"
        if not host:
            raise TransientError("PACEWATCH_SMTP_HOST is not set, so no e-mail can be sent")
        if security not in _PORTS:
            raise TransientError("PACEWATCH_SMTP_SECURITY must be starttls, tls or none")
        if port and not (port.isdecimal() and int(port) < 2**16):
            raise TransientError(f"PACEWATCH_SMTP_PORT must be a port number, not {port!r}")
        sender = sender or f"Pacewatch <pacewatch@{urlsplit(settings.PUBLIC_URL).hostname}>"
        return cls(host, int(port or _PORTS[security]), security, sender, user, password)

    def connect(self) -> smtplib.SMTP:
        if self.security == "tls":
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, self.port, timeout=20, context=context)
        return smtplib.SMTP(self.host, self.port, timeout=20)


def send(recipient: str, notice: Notice, key: str) -> None:
    smtp = Smtp.from_environment()
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Date"] = smtp.sender, recipient, formatdate(usegmt=True)
    mail["Subject"] = f"[Pacewatch] {notice.title}"
    mail["Auto-Submitted"] = "auto-generated"
    # The same when a crash makes us send it again, so that mailboxes can drop the copy.
    domain = parseaddr(smtp.sender)[1].rpartition("@")[2]
    mail["Message-ID"] = f"<{digest([key, notice.model_dump()])}@{domain}>"
    mail.set_content("\n".join([*notice.lines, "", notice.link]), cte="quoted-printable")
    try:
        with smtp.connect() as server:
            if smtp.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if smtp.user:
                server.login(smtp.user, smtp.password)
            server.send_message(mail)
    except smtplib.SMTPRecipientsRefused as error:
        code, said = next(iter(error.recipients.values()))
        kind = InputError if code >= 500 else TransientError
        raise kind(f"{smtp.host} refused {recipient}: {code} {said!r}") from None
    except OSError as error:
        # One mail that is refused for good must not hold up those behind it.
        final = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        kind = InputError if final else TransientError
        raise kind(f"cannot send through {smtp.host}:{smtp.port}: {error}") from None
