"""Charts across models and hardware, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from dashboard.models import Result, Series
from tests.support.pages import P
from tests.support.zoo import HARDWARE, MEAN_ONLY, TWINS

IMAGE = "modality=image&concurrency=1&metric=output_throughput"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def tick(page, name, value):
    page.check(f"[name={name}][value='{value}']")


def test_two_models_are_chosen_told_apart_hidden_and_enlarged(zoo, site, page, faults, monkeypatch):
    monkeypatch.setattr("dashboard.pages.overview.view._MANY_SERIES", 1)  # The charts load apart.
    page.goto(f"{site}{P}/")
    plot = page.locator(".plot[data-drawn]").first
    plot.evaluate("plot => window.first = plot")
    area, ends = plot.locator(".nsewdrag").first, [{"x": x, "y": 80} for x in (80, 380)]
    area.drag_to(area, source_position=ends[0], target_position=ends[1], force=True)
    page.evaluate("new Promise(done => addEventListener('htmx:afterSettle', () => done()))")
    assert page.evaluate("first.isConnected")
    zoom = page.get_by_role("link", name="Zoom in").get_attribute("href")
    assert re.search(
        "modality=image&concurrency=1&hardware=.*&metric=median_ttft&from=2&to=5", zoom
    )

    page.goto(f"{site}{P}/trends/?{IMAGE}&hardware=a100-40gb")
    held = []
    page.route("**/trends/*", lambda route: held.append(route), times=1)
    page.click("#choose-model summary")
    for model in TWINS:  # The second is chosen while the first is still loading.
        tick(page, "model", model)
    page.wait_for_url(re.compile("model=meta.*model=unsloth"))
    keys = page.locator(".keys.rows button")
    expect(keys).to_have_text([f"{model} · a100-40gb" for model in TWINS])
    expect(page.get_by_role("group", name="Model")).to_be_visible()
    assert len(held) == 1
    assert faults() == []

    page.route("**/trends/*", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    page.get_by_label(MEAN_ONLY).click()
    expect(page.get_by_role("status")).to_contain_text("error 502")
    expect(page.get_by_label(MEAN_ONLY)).not_to_be_checked()
    page.keyboard.press("Escape")

    keys.last.click()
    expect(plot.locator(".scatterlayer .trace .js-line")).to_have_count(1)
    assert plot.evaluate("plot => plot.layout.yaxis.range[1]") < 200
    page.get_by_role("button", name="Enlarge").first.click()
    page.wait_for_function("() => document.querySelector('.plot .main-svg').clientHeight > 400")
    page.get_by_role("button", name="Shrink").click()

    page.get_by_label("Scale").select_option("relative")
    page.get_by_label("Baseline").fill("v1.O")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no commit, branch or tag 'v1.O'")
    expect(page.locator(".plot")).to_have_count(0)
    page.get_by_label("Baseline").fill("v1.0")
    page.keyboard.press("Enter")
    expect(keys).to_have_count(2)
    expect(keys.last).to_have_attribute("aria-pressed", "false")
    expect(page.locator("#choose-metric summary")).to_contain_text("Output throughput")

    page.goto(f"{site}{P}/models/")
    assert faults() == []
    expect(page.locator(".notice").first).to_contain_text("different commits")
    row = page.locator("#hardware tbody tr").first
    expect(row).to_contain_text("+25.0%")
    expect(row).to_contain_text(zoo.commits[zoo.STALE_AT][:7])
    expect(page.locator("#hardware tr", has_text="Qwen").first).to_contain_text("-20.0% mean")
    expect(page.locator("#image-beside-video + .charts")).to_contain_text("video · frames 16")
    absent = page.locator(".notice", has_text="Charts of Median TTFT leave out")
    expect(absent).to_contain_text("Qwen2.5-VL-7B-Instruct")
    absent.get_by_role("link", name="Chart the mean").click()
    expect(page.get_by_label("Statistic")).to_have_value("mean")
    page.click("#choose-modality summary")
    tick(page, "modality", "image")
    expect(page.locator("#image-beside-video + p")).to_contain_text("both image and video")

    page.goto(f"{site}{P}/commits/")
    page.click("#choose-only summary")
    tick(page, "only", "tagged")
    rows = page.locator("#commits tbody tr")
    expect(rows).to_contain_text(["v1.0.1 · not on main", "v1.0"])
    tick(page, "only", "measured")
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    expect(rows).to_have_count(9)
    page.get_by_role("searchbox").fill("V1.0.1")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["Mend the release"])
    expect(rows).to_have_count(1)
    assert not [each for each in page.problems if not re.search("htmx:|502|404", each)]
    page.problems.clear()


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_a_tap_shows_the_value_and_nothing_is_cut_off(zoo, site, page, faults):
    page.goto(f"{site}/?{IMAGE}&model={TWINS[0]}&hardware=h100")
    overview = page.url
    assert overview.startswith(f"{site}{P}/?modality=image")
    assert faults() == []
    expect(page.locator(".heat tbody tr").first.locator(".where")).to_have_text(HARDWARE)
    expect(page.locator(".heat tbody th", has_text="/Llama-8B")).to_have_count(2)
    clipped = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert (
        page.locator("#heat :is(.scroll, td), .tile > small, .tile > strong").evaluate_all(clipped)
        == 0
    )

    page.locator(".plot .trace .point").nth(1).tap(force=True)
    toast = page.get_by_role("status")
    expect(toast).to_contain_text("125 tok/s")
    toast.get_by_role("link", name="Commit").tap()
    expect(page.get_by_label("The series")).to_contain_text(f"{TWINS[0]} · image")

    page.locator("#results tbody a").first.tap()
    page.get_by_role("button", name="Hide").tap()
    expect(page.get_by_role("status")).to_contain_text("no chart")
    assert Result.objects.get(hidden=True).commit.sha == zoo.commits[1]
    while page.url != overview:
        page.go_back()
    drawn = page.locator(".plot[data-drawn]").evaluate("plot => plot.data.map(trace => trace.x)")
    assert drawn[0] == [1, 3, 4]

    series = Series.objects.get(case__hardware="h200", metric="median_ttft")
    page.goto(f"{site}{P}/series/{series.pk}/badge.svg")
    named = f"Median TTFT · serve · {TWINS[0]} · image · concurrency 1 · h200"
    expect(page.locator("text").first).to_have_text(named)
