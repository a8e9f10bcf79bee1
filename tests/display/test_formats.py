import csv
import io
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import noisefit as nf
from noisefit.cli.output import Style, print_fits
from noisefit.display.table import Table
from noisefit.display.text import aligned, number

LABELS = (
    "=1+1",
    r"\input{x} 5% & $y_2^3$ #~",
    "[1em]*a|b",
    "<b>x</b> &amp; [a](b) `c`",
    r"$\nosuchsymbol$",
    "[red]a--b[/red]",
)


def fit_of(terms, name="model", **more):
    variances = [0.01] * (len(terms) - 1) + [np.inf]
    estimate = np.arange(len(terms)) - 1.0
    return nf.Fit(
        analysis=name,
        title=name,
        terms=terms,
        estimate=estimate,
        covariance=np.diag(variances),
        **more,
    )


def texts(html, tag):
    found = ElementTree.fromstring(f"<all>{html}</all>").iter(tag)
    return [(element.text or "") + "<more>" * len(element) for element in found]


@pytest.mark.parametrize(
    ("value", "text"),
    [(999.96, "1,000"), (-0.0, "0.000"), (1.5e-7, "1.500e-07"), (np.inf, "inf"), (np.nan, "–")],
)
def test_numbers_have_four_figures(value, text):
    assert number(value) == text


def test_wide_characters_stay_aligned():
    assert aligned([["東京", "1"], ["Oslo", "2"]]) == ["東京  1", "Oslo  2"]


def test_a_label_cannot_drive_the_terminal():
    text = repr(fit_of(("a\x1b[2J\nb", "c"), "\x1b]0;x\x07", notes=("\x9b",)))
    assert all(line.isprintable() for line in text.split("\n"))
    assert r"a\x1b[2J\nb" in text


@given(st.text("\\`*_[]()<>|&~$#!-+=.:/1ai ;", min_size=1, max_size=10).map(str.strip).filter(bool))
@example("1. a")
@example("1.")
@example("- a")
@example("---")
def test_markdown_and_html_show_any_label_as_typed(label):
    table = Table("T", (), [["", "x"], [label, "-1.5"]], [label])
    rendered = MarkdownIt("js-default", {"html": True}).render(table.as_markdown())
    assert texts(rendered, "td") == texts(table.as_html(), "td") == [label, "-1.5"]
    assert texts(rendered, "p")[-1] == label


def test_latex_prints_every_label_as_typed(tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext on the PATH")
    fit = fit_of(LABELS, facts=(("Privacy", 'ε = 1, δ = 1e-06; a × b ± 2 … "q" –'),))
    tables = fit.summary().as_latex() + nf.compare(fit, fit).as_latex()
    page = rf"\documentclass{{article}}\pdfpagewidth=40cm\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "t.tex").write_text(page, encoding="utf-8")
    for command in ("pdflatex -halt-on-error -no-shell-escape t.tex", "pdftotext -layout t.pdf"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    printed = (tmp_path / "t.txt").read_text(encoding="utf-8").replace(" ", "")
    for text in (r"\input{x}5%&$y", *LABELS[2:3], *LABELS[4:], "<b>x</b>&amp;", "−1.000", "−∞"):
        assert text in printed


def test_a_notebook_gets_a_table():
    fit = fit_of(LABELS)
    for shown in (fit, fit.summary(), nf.compare(fit)):
        assert set(LABELS) <= set(texts(shown._repr_html_(), "td"))


def test_a_release_shows_its_guarantee_and_analyses():
    analyses = {LABELS[3]: {"formula": "x ~ 1", "share": 3}, "q": {"quantiles": [0.5], "of": "x"}}
    plan = {"privacy": {"epsilon": 2, "delta": 1e-6}, "columns": {"x": {"min": 0, "max": 1}}}
    release = nf.release({"x": [0, 1]}, plan | {"analyses": analyses})
    expected = [LABELS[3], "x ~ 1 (gaussian)", "75%", "q", "quantiles of x", "25%"]
    assert texts(release._repr_html_(), "td") == expected
    assert "ε = 2, δ = 1e-06" in repr(release)


def test_a_long_table_is_cut_short_only_when_it_was_not_asked_for():
    fit = fit_of(tuple(f"term{at}" for at in range(600)))
    assert "100 more rows" in repr(fit)
    assert "term599" not in repr(fit) + fit._repr_html_()
    assert "term599" in str(fit.summary())


def test_records_are_safe_in_a_spreadsheet_and_valid_json(capsys):
    print_fits([fit_of(LABELS)], Style.csv)
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["term"] for row in rows] == ["'=1+1", *LABELS[1:]]
    assert rows[0]["estimate"] == "-1.0"
    print_fits([fit_of(LABELS)], Style.json)
    assert json.loads(capsys.readouterr().out)[-1]["conf_high"] is None


def test_ratios_apply_to_the_fits_that_have_them(capsys):
    fits = [fit_of(("a", "b")), fit_of(("a", "b"), ratio_name="rate ratio")]
    print_fits(fits, Style.json, ratios=True)
    estimates = [record["estimate"] for record in json.loads(capsys.readouterr().out)]
    assert estimates == pytest.approx([-1, 0, np.exp(-1), 1])
    with pytest.raises(nf.NoisefitError):
        print_fits(fits[:1], Style.text, ratios=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ratios", [False, True])
def test_a_plot_draws_the_intervals_on_the_axes_given(ratios):
    fit = fit_of(LABELS, ratio_name="odds ratio")
    ax = Figure(layout="constrained").add_subplot()
    assert fit.coefplot(ax, ratios=ratios) is ax
    ax.figure.savefig(io.BytesIO())  # which fails if a label is read as mathematics
    assert tuple(label.get_text() for label in ax.get_yticklabels()) == LABELS
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert drawn[:-1] == pytest.approx(fit.tidy(ratios=ratios).iloc[:-1, -2:].to_numpy())
    assert tuple(drawn[-1]) == pytest.approx(ax.get_xlim())


def test_fits_side_by_side_line_up_by_term():
    fits = {"_first": fit_of(("a", "b"), nobs=10), r"$\no$": fit_of(("b", "c"), notes=("Why.",))}
    both = nf.compare(fits)
    assert both.cells == [
        ["", *fits],
        *(["a", "-1.000", ""], ["", "[-1.196, -0.8040]", ""]),
        *(["b", "0.000", "-1.000"], ["", "[-inf, inf]", "[-1.196, -0.8040]"]),
        *(["c", "", "0.000"], ["", "", "[-inf, inf]"]),
        ["n", "10", ""],
    ]
    assert both.notes == [r"$\no$: Why."]
    assert both.tidy()["fit"].tolist() == [name for name in fits for _ in "ab"]
    ax = both.coefplot(Figure().add_subplot())
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(fits)


def test_fits_of_one_name_are_numbered_and_other_things_are_refused():
    fit = fit_of(("a", "b"))
    assert nf.compare([fit, fit]).cells[0] == ["", "(1) model", "(2) model"]
    for bad in ((), ("model",), (fit, fit.params)):
        with pytest.raises(nf.NoisefitError, match="takes fits"):
            nf.compare(*bad)
