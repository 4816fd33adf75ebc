"""Follows repositories. Git is the only source of commits and their order."""
