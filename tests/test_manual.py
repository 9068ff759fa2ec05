"""The manual's commands run, its job files load, and its links lead somewhere."""

import re
from pathlib import Path

import pandas as pd
import pytest

from siftcast.sources.jobfile import load_job
from tests.processes import environment, finished

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tutorial_runs_as_written_and_shows_what_it_says(tmp_path):
    told = "".join(finished(["sh", "-ec", each], tmp_path, environment()) for each in blocks("docs/tutorial.md", "sh"))

    forecast = pd.read_csv(tmp_path / "forecast.csv").set_index(["series", "time"])["forecast"]["45 Queen Street"]
    assert forecast["2020-02-06"] < 0.75 * forecast["2020-02-13"]
    errors = dict(re.findall(r"^(siftcast|seasonal.naive) +([\d,.]+)", told, re.M)[:2])
    ours, naive = (float(error.replace(",", "")) for error in errors.values())
    assert ours < naive
    assert "any_public_holiday,true" in told
    assert re.search(r"^time +forecast +level .*any_public_holiday$", told, re.M)  # and no column of zeros
    weeks = pd.read_csv(tmp_path / "totals.csv").query("span == 7").groupby("level")["forecast"].sum()
    assert weeks["street"] == pytest.approx(weeks["job"])
    assert re.search(r"2020-03-29 00:00  published, drift, search \(drift\)", told)
    assert re.search(r"^footfall +drift", told, re.M)


@pytest.mark.parametrize("text", blocks("docs/how-to.md", "yaml"), ids=lambda text: text.split()[1])
def test_a_how_to_is_a_valid_job(text, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)}", text):
        monkeypatch.setenv(variable, "sqlite:///unused.db")
    (tmp_path / "job.yaml").write_text(text, encoding="utf-8")
    assert load_job(tmp_path / "job.yaml").schedule


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"](docs/{page.name})" not in prose(PAGES[0])] == []
