"""The fleet as its operator sees it: what it does, what it spends, and what has gone wrong."""
