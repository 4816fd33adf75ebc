"""The Celery worker of a benchmark host."""
