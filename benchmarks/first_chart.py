"""How soon Chromium has drawn a page's first chart, with its cache warm.

python -m benchmarks.first_chart URL...
"""

import argparse
import itertools
import shutil
import statistics
import sys
import tempfile

from playwright.sync_api import Page, sync_playwright

from benchmarks.targets import report

_WARM_UP, _VISITS = 2, 5
_WAYS = {"from a blank tab": "about:blank", "from within the site": ""}
# static/charts.js sets the mark.
_DRAWN = "() => performance.getEntriesByName('chart drawn')[0]?.startTime"


def milliseconds(page: Page, start: str, url: str) -> float:
    page.goto(start)
    page.goto(url)
    return float(page.wait_for_function(_DRAWN).json_value())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urls", nargs="+", metavar="URL", help="pages of a public project")
    urls, met = parser.parse_args().urls, []
    # With a profile, since a private window keeps no cache on disk.
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as profile:
        program = shutil.which("chromium")
        with playwright.chromium.launch_persistent_context(
            profile, executable_path=program
        ) as tabs:
            page = tabs.new_page()
            for url, (way, start) in itertools.product(urls, _WAYS.items()):
                times = [milliseconds(page, start or url, url) for _ in range(_WARM_UP + _VISITS)]
                usual = statistics.median(times[_WARM_UP:])
                met.append(report(way, f"{usual:.0f} ms for {url}", "≤ 1,000 ms", usual <= 1000))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
