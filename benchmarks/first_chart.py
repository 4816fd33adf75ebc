"""How soon Chromium has drawn a page's first chart, with its cache warm.

python -m benchmarks.first_chart URL...
"""

import argparse
import shutil
import statistics
import sys

from playwright.sync_api import Page, sync_playwright

from benchmarks.targets import report

_VISITS = 7
# static/charts.js sets the mark.
_DRAWN = "() => performance.getEntriesByName('chart drawn')[0]?.startTime"


def milliseconds(page: Page, url: str) -> float:
    page.goto("about:blank")
    page.goto(url)
    return float(page.wait_for_function(_DRAWN).json_value())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urls", nargs="+", metavar="URL", help="pages of a public project")
    urls, met = parser.parse_args().urls, []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for url in urls:
            _, *warm = (milliseconds(page, url) for _ in range(1 + _VISITS))
            usual = statistics.median(warm)
            met.append(report(url, f"{usual:.0f} ms", "≤ 1,000 ms", usual <= 1000))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
