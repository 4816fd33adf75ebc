"""Compresses what is large and seldom read: logs, profiles, payloads."""

import zlib


def pack(text: str) -> bytes:
    return zlib.compress(text.encode(errors="replace"))


def unpack(packed: bytes | memoryview) -> str:
    return zlib.decompress(packed).decode() if packed else ""
