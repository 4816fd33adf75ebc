"""Runs jobs through a whole deployment while breaking its parts, then checks that none was lost."""
