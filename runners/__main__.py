import sys

from runners.cli.main import main

sys.exit(main())
