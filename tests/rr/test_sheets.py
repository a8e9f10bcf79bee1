import os
import re
import shutil
import subprocess
from collections import Counter
from fractions import Fraction as F
from itertools import product

import pytest

from noisefit import NoisefitError, rr
from noisefit.rr.wording import phrasebook

DESIGNS = [
    rr.coin(),
    rr.forced("1/6", "1/12"),
    rr.forced("1/100", 0),
    rr.warner(0.7),
    rr.crosswise("1/4"),
    rr.crosswise("1/5"),
    rr.triangular("1/3"),
    rr.unrelated("2/3", "1/4"),
    rr.Design("1/8", "1/2"),
    rr.from_epsilon(1).rounded(),
    rr.direct(),
]


def followed(sheet, truth):
    """The law of the answer of someone who reads the printed steps and does as they say."""
    words = phrasebook()[sheet.language]
    if sheet.steps[0].text == words["truth"]:
        return {truth: 1}
    device, throws = next(
        (device, count)
        for device, (count, times) in product(("coin", "die"), enumerate(words["times"], 1))
        if sheet.steps[0].text.startswith(words[device].format(times))
    )
    answers = Counter()
    for faces in product(words["faces"] if device == "coin" else "123456", repeat=throws):
        result = ("–" if device == "coin" else "").join(faces)
        (told,) = (
            action for listed, action in sheet.steps[1].table if among(result, listed, words)
        )
        if told != words["again"]:
            answers[obeyed(told, truth, sheet, words)] += 1
    return {answer: F(count, answers.total()) for answer, count in answers.items()}


def among(result, listed, words):
    if span := re.fullmatch(words["range"].format(r"(\d+)", r"(\d+)"), listed, re.IGNORECASE):
        return int(span[1]) <= int(result) <= int(span[2])
    return result in re.split(f", |{words['or']}", listed)


def obeyed(told, truth, sheet, words):
    def quotes(text):
        return re.findall(words["quote"].format("(.*?)"), text)

    if told in (words["truth"], words["opposite"]):
        return truth if told == words["truth"] else ({words["yes"], words["no"]} - {truth}).pop()
    (word,) = quotes(told)
    if told.startswith(words["say"].split("{")[0]):
        return word
    rule = sheet.steps[2].text
    met, otherwise = quotes(rule)
    same = rule.startswith(words["crosswise"].split("{one}")[0].format(pair=words["with_word"]))
    return met if word == truth and (same or word == words["no"]) else otherwise


@pytest.mark.parametrize("language", ["en", "fr", "pt"])
@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_following_the_sheet_gives_the_design(design, language):
    sheet, words = rr.sheet(design, language=language), phrasebook()[language]
    for truth, expected in [(words["yes"], design.yes_if_trait), (words["no"], design.yes_if_not)]:
        law = followed(sheet, truth)
        assert set(law) <= set(sheet.answers)
        coded = rr.Coding().read(list(law))
        assert sum(c for c, code in zip(law.values(), coded, strict=True) if code) == expected


@pytest.mark.parametrize("device", ["coin", "die"])
def test_following_the_sheet_gives_the_categories(device):
    design = rr.categories(["red", "green", "blue"], forced=["1/12", "1/6", "1/4"])
    for truth in design.levels:
        expected = {level: design.channel.probability(level, truth) for level in design.levels}
        assert followed(rr.sheet(design, device=device), truth) == expected


def test_a_second_question_takes_the_place_of_throws():
    born = "Were you born in January?"
    assert "toss" not in str(rr.sheet(rr.crosswise("31/365"), harmless=born))
    table = rr.sheet(rr.unrelated("2/3", "31/365"), harmless=born).steps[1].table
    assert table[1] == ("5 or 6", "Give your true answer to the second question instead.")


def test_the_sheet_never_promises_protection_that_the_design_lacks():
    assert "“Both no” is not protected" in str(rr.sheet(rr.triangular("1/4")))
    assert "not protected" not in str(rr.sheet(rr.coin()))
    assert "never proof" not in str(rr.sheet(rr.direct()))


def test_chances_that_dice_cannot_give_are_refused_not_rounded():
    with pytest.raises(NoisefitError, match="rounded"):
        rr.sheet(rr.from_epsilon(1))


def test_every_language_has_every_phrase_with_the_same_blanks():
    blanks = [
        {key: sorted(re.findall("{.*?}", str(text))) for key, text in words.items()}
        for words in phrasebook().values()
    ]
    assert blanks[0] == blanks[1] == blanks[2]


def test_a_question_stays_text():
    sheet = rr.sheet(rr.coin(), "<script>alert(1)</script> {{ 7 * 7 }} \x1b[2J")
    assert "&lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}" in sheet.html()
    assert "\x1b" not in sheet.text()


def test_a_browser_prints_the_longest_sheet_on_one_page(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs chromium on the PATH")
    questions = {
        "question": "Avez-vous déjà copié ?",
        "harmless": "Votre mère est-elle née en mai ?",
    }
    rr.sheet(rr.unrelated("7/10", "1/12"), language="fr", **questions).save(tmp_path / "sheet.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync user-data-dir=profile print-to-pdf=sheet.pdf"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        (tmp_path / "sheet.html").as_uri(),
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "sheet.pdf").read_bytes())) == 1
