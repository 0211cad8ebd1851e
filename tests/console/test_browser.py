import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from newsloop.rollout import experiments
from newsloop.rollout.monitors import watch_data
from newsloop.simulator.sites import HttpSite
from newsloop.simulator.visitors import next_days
from tests.support import ADMIN_KEY, configure, serving

SCREENS = ("Overview", "Runs", "Data", "Releases", "Experiments", "Reader", "Editorial")
MARKUP = '<img src=x onerror="console.error(1)">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def console(trained):
    """A signed-in page, and an API client. The browser must log no error and stay on the host."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with serving(trained.root) as (_, api), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, errors, requests = browser.new_page(base_url=str(api.base_url)), [], []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto("/console/")
        page.get_by_label("Your name").fill("night desk")
        page.get_by_label("Admin key").fill(ADMIN_KEY)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Overview")
        yield page, api
        browser.close()
    assert errors == []
    assert [url for url in requests if not url.startswith(str(api.base_url))] == []


def visit(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()
    expect(page.locator("h1")).to_have_text(screen)


def listed(api):
    answer = api.post("/v1/recommend", json={"explore": False}).json()
    return answer["release"], [item["item_id"] for item in answer["items"]]


def test_every_screen_opens_with_traffic_and_fits_a_phone(console, trained):
    page, api = console
    workspace = configure(trained.root, rollout={"window_hours": 1})
    experiments.start(workspace, "ab", "trending", by="test", reason="")
    world = next_days(workspace, 1)
    for _ in range(4):
        list(world.run(HttpSite(api), 24))
        experiments.check_experiments(workspace)
    watch_data(workspace)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for screen in SCREENS:
            visit(page, screen)
            if charts := {"Overview": 2, "Experiments": 1}.get(screen):
                expect(page.locator(".js-plotly-plot")).to_have_count(charts)
            assert page.evaluate("() => document.documentElement.scrollWidth") <= width, screen
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{screen}-{width}.png", full_page=True)
    visit(page, "Releases")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("main")).to_contain_text("supervised")
    visit(page, "Data")
    page.get_by_role("link", name="Data Docs").click()
    page.get_by_role("link", name="events").click()
    expect(page.locator("body")).to_contain_text("timestamp")


def test_rolling_back_and_promoting_need_confirmation(console):
    page, api = console
    release, _ = listed(api)
    visit(page, "Releases")
    page.get_by_role("link", name="Roll back").click()
    assert listed(api)[0] == release
    page.get_by_label("Reason").fill("looks stale")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="rollback")).to_contain_text("night desk")
    assert listed(api)[0] == "trending"
    page.get_by_role("link", name=release).click()
    expect(page.get_by_role("row", name="export error")).to_contain_text("below 0.001")
    page.get_by_role("link", name="Promote").click()
    page.get_by_label("Reason").fill("it was fine")
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_role("row", name="it was fine")).to_be_visible()
    assert listed(api)[0] == release


def test_a_blocked_article_leaves_the_api_and_markup_stays_text(console):
    page, api = console
    best = listed(api)[1][0]
    api.post("/v1/items", json={"items": [{"item_id": best, "title": MARKUP, "topics": [MARKUP]}]})
    api.post(
        "/v1/events", json={"events": [{"user_id": MARKUP, "item_id": best, "timestamp": 1e9}]}
    )
    visit(page, "Reader")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_label("Reader id")).to_have_value(MARKUP)
    expect(page.locator("section").last).to_contain_text(MARKUP)
    visit(page, "Editorial")
    page.get_by_label("Find an article").fill("ONERROR")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Matches")).to_be_visible()
    page.get_by_role("button", name=f"Block {best}").click()
    expect(page.locator("section").last).to_contain_text(MARKUP)
    assert best not in listed(api)[1]
    assert page.locator("img").count() == 0
