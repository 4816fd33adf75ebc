"""Celery's set-up, shared by the server and the workers."""
