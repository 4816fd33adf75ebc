"""Starts a chat server, puts it under load, and proves that the numbers are real."""
