"""The Django project and app: storage, planning, pages and the API."""
