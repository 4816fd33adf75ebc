"""Makes text from elsewhere safe to show."""


def printable(text: str, keep: str = "") -> str:
    """Blanks what could steer a terminal, reorder text or break XML, except the signs in `keep`."""
    return "".join(sign if sign.isprintable() or sign in keep else " " for sign in text)
