"""The pages in a real browser."""

from contextlib import chdir

import pytest
from playwright.sync_api import expect

from siftcast.cli.app import call
from siftcast.monitor import charts, pages
from siftcast.monitor.server import serving
from siftcast.store.database import connect, writing
from siftcast.store.jobs import register

on_sqlite = pytest.mark.parametrize("awkward", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder, and the address of a dashboard on its database."""
    with chdir(folder := tmp_path_factory.mktemp("demo")):
        assert call(["demo"]) == 0
    folder /= "siftcast-demo"
    with serving(connect(f"sqlite:///{folder / 'siftcast.db'}"), [], port=0) as address:
        yield folder, address


def drawn_charts(page):
    page.wait_for_load_state()
    charts = page.locator(".chart")
    expect(charts.filter(has=page.locator(".trace path"))).to_have_count(charts.count())
    return charts.count()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_the_overview_to_a_job_and_a_series_on_a_phone(page, demo):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(demo[1])
    assert fits(page)
    page.get_by_role("link", name="road_casualties").click()
    expect(page.locator("h1")).to_have_text("road_casualties")
    assert drawn_charts(page) >= 8 and fits(page)
    expect(page.locator(".items .badge", has_text="drift").first).to_be_visible()
    expect(page.get_by_role("cell", name="seasonal_naive", exact=True)).to_be_visible()

    page.locator("a[href*='series?name=']").first.click()
    expect(page.get_by_text("Past forecasts against actuals")).to_be_visible()
    assert drawn_charts(page) == 4 and fits(page)


def test_the_report_stands_alone(page, demo):
    page.goto((demo[0] / "road_casualties.html").as_uri())
    assert drawn_charts(page) >= 8
    assert page.locator("a[href]:not([href^='#']), form, script[src]").count() == 0


def test_the_openapi_page_calls_the_api(page, demo):
    page.goto(f"{demo[1]}/docs")
    page.locator("[data-path='/api/jobs']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("road_casualties")


@on_sqlite
def test_names_and_rejected_values_show_as_text(page, awkward):
    hostile = awkward.names[-1]
    page.goto(f"{awkward.address}/jobs/sales")
    assert drawn_charts(page) >= 8
    assert sorted(page.locator("td.name a").all_inner_texts()) == sorted(awkward.names)
    expect(page.get_by_role("cell", name="<i>x</i>", exact=True)).to_be_visible()
    assert page.locator("main img, main b, main i, a[href='/elsewhere']").count() == 0

    for name in (hostile, "../a/b?c=1&d#e"):
        page.goto(f"{awkward.address}/jobs/sales/search")
        page.get_by_role("searchbox").fill(name[:12])
        page.get_by_role("button", name="Search").click()
        expect(page.locator("td.name")).to_have_count(1)
        page.locator("td.name a").click()
        expect(page.locator("h1")).to_have_text(name)
        assert drawn_charts(page) == 4 and page.title().startswith(name)


def test_chart_labels_show_as_text(page, tmp_path, monkeypatch):
    label = '<a href="/elsewhere">a</a> &amp; <b>'
    figure = charts.figure([charts.bars(label, [label], [1])], x_title=label, showlegend=True)
    holder = (
        "{% extends 'base.html' %}{% from 'parts.html' import chart %}{% block main %}{{ chart(it) }}{% endblock %}"
    )
    pages.save(pages.standalone(pages._templates().from_string(holder), it=figure), tmp_path / "chart.html")
    page.goto((tmp_path / "chart.html").as_uri())
    expect(page.locator(".legendtext, .xtick text, .xtitle")).to_have_text([label] * 3)


def test_pages_before_any_forecast(page, open_shop):
    shop = open_shop(schedule="1d")
    with serving(shop.engine, [], port=0) as address:
        page.goto(address)
        expect(page.locator("h1")).to_have_text("No job has run yet")
        with writing(shop.engine) as connection:
            register(connection, shop.job)
        page.goto(f"{address}/jobs/sales")
        expect(page.locator(".verdict")).to_contain_text("The first cycle is due in 23 hours")
        shop.fail()
        page.reload()
        expect(page.locator(".verdict.bad")).to_contain_text("sales.csv")
