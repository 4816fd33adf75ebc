"""Everything that works without a server. Nothing here imports Django."""

__version__ = "0.1.0"
