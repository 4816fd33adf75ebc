"""Finds changes in history, confirms and narrows them, and keeps them as incidents."""
