"""The import tree of a command, and what differs between two of them."""
