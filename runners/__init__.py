"""Everything that works without a server. Nothing here imports Django."""

from runners import import_hook, old_paths

__version__ = "0.2.0"

import_hook.install(old_paths.OLD_PATHS)
