"""The subcommands that act on the server's state directly.

Their modules import models, so Django is set up as this package is imported.
"""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
django.setup()
