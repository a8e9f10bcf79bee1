import hashlib
import json
import os
import shlex
import shutil
from base64 import b64decode

import pytest

import noisefit as nf
from noisefit.demo import acs
from noisefit.display.text import number

LEVEL = "<img src=x onerror=document.title=1>{{7*7}}"
NAME = "-</h3><script>document.title=1</script>'$(x)"
PLAN = {
    "privacy": {"epsilon": 1.0, "delta": 1e-6},
    "columns": {
        "income": {"min": 0, "max": 250_000},
        "age": {"min": 18, "max": 99},
        "children": {"min": 0, "max": 8},
        "sex": {"levels": ["male", LEVEL]},
        "race": {"levels": ["white", "black", "nobody" * 20, "other"], "otherwise": "other"},
    },
    "analyses": {
        NAME: {"formula": "I(income > 50000) ~ age + sex + race", "family": "binomial", "share": 4},
        "children": {"distribution": "poisson", "of": "children", "where": "age < 50"},
        "income": {"quantiles": [0.1, 0.5], "of": "income"},
        "people": {"tables": [["sex", "age"], ["race"]], "bins": {"age": [18, 40, 99]}},
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    nf.release(acs().replace({"sex": {"female": LEVEL}}), PLAN).save(folder / "release.json")
    nf.write_report(folder / "release.json", folder / "report.html", title="<b>Pay</b> & age")
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    binary = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = "headless disable-gpu disable-background-networking disable-component-update"
    flags += " disable-dev-shm-usage" + " no-sandbox" * (getattr(os, "geteuid", bool)() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        opened.get((folder / "report.html").as_uri())
        yield opened


def resize(browser, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return browser.execute_script(script, selector)


@pytest.mark.xdist_group("browser")
class TestInABrowser:
    def test_the_page_asks_for_nothing_but_itself(self, browser):
        events = [
            json.loads(entry["message"])["message"] for entry in browser.get_log("performance")
        ]
        asked = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"] == browser.current_url
        }
        assert asked - {"data:,"} == {browser.current_url}
        assert browser.get_log("browser") == []  # which would list any request that was blocked

    def test_labels_stay_text(self, browser):
        assert browser.title == "<b>Pay</b> & age"
        assert texts(browser, "h3") == list(PLAN["analyses"])
        assert f"sex[T.{LEVEL}]" in texts(browser, "tbody th")
        assert texts(browser, "script, img, b") == []

    def test_every_estimate_is_shown_with_a_plot(self, browser, folder):
        release = nf.load(folder / "release.json")
        estimates = [value for name in release.analyses for value in release.fit(name).params]
        assert texts(browser, "[data-label=Estimate]") == list(map(number, estimates))
        assert len(texts(browser, "td.plot > svg")) == len(estimates)
        assert "unbounded" in texts(browser, "td")  # the level that nobody has

    def test_the_code_to_paste_quotes_names(self, browser, folder, monkeypatch, capsys):
        shell, python = texts(browser, "pre")
        monkeypatch.chdir(folder)
        exec(python)
        assert capsys.readouterr().out.startswith(NAME)
        assert shlex.split(shell) == ["noisefit", "fit", "--", "release.json", NAME]

    @pytest.mark.parametrize("width", [320, 390, 760, 1280])
    def test_nothing_runs_off_the_screen(self, browser, width):
        resize(browser, width)
        script = "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
        assert browser.execute_script(script) == 0

    def test_it_prints_on_a_few_pages(self, browser):
        pages = b64decode(browser.print_page()).count(b"/Type /Page\n")
        assert 1 <= pages <= 4


def test_the_page_states_the_guarantee_the_bounds_and_the_citation(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "ε = 1, δ = 1e-06" in page
    assert "at most 54.8%" in page  # Φ(μ/2) for μ = 1/4.2247 is 0.5471, rounded up
    assert "Clamped to between 0 and 250,000." in page
    assert "Anything else counts as other." in page
    assert "No ledger was charged" in page
    assert "weak protection" not in page
    assert hashlib.sha256((folder / "release.json").read_bytes()).hexdigest() in page


def test_public_covariates_and_a_large_epsilon_are_called_weak(tmp_path):
    plan = {
        "privacy": {"epsilon": 50, "delta": 1e-6, "neighbors": "private-columns"},
        "columns": {
            "age": {"min": 18, "max": 99, "public": True},
            "married": {"levels": ["no", "yes"]},
        },
        "analyses": {"wed": {"formula": "married ~ age", "family": "binomial"}},
    }
    rows, file, page = acs()[:3000], tmp_path / "release.json", tmp_path / "report.html"
    nf.release(rows, plan).save(file)
    nf.write_report(file, page)
    text = page.read_text(encoding="utf-8")
    assert "nor are the public columns: age" in text
    assert "weak protection" in text
    assert "need the table of public covariates" in text
    nf.write_report(file, page, covariates=rows[["age"]], overwrite=True)
    slope = nf.load(file).fit(covariates=rows).params["age"]
    assert f">{number(slope)}<" in page.read_text(encoding="utf-8")


def test_an_empty_table_has_a_report(tmp_path):
    nf.release(acs()[:0], PLAN).save(tmp_path / "release.json")
    nf.write_report(tmp_path / "release.json", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ">unbounded<" in page
    assert "nan%" not in page


def test_the_command_overwrites_only_a_page_and_only_when_told(folder, cli, tmp_path):
    shutil.copy(folder / "release.json", tmp_path)
    (tmp_path / "report.html").write_text("mine")
    assert cli("report", "release.json").returncode == 2
    assert cli("report", "release.json", "-o", "release.json", "--overwrite").returncode == 2
    assert (tmp_path / "report.html").read_text() == "mine"
    assert cli("report", "release.json", "--overwrite").returncode == 0
    assert (tmp_path / "report.html").read_bytes().startswith(b"<!DOCTYPE html>")
    assert nf.load(tmp_path / "release.json").analyses == list(PLAN["analyses"])
