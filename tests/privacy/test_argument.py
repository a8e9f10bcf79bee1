import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_code_and_tests_that_the_privacy_argument_cites_exist():
    page = (ROOT / "docs/privacy.md").read_text(encoding="utf-8")
    tests = re.findall(r"`([\w/]+\.py)::(\w+)`", page)
    names = re.findall(r"`(?:\w+\.)?(\w+)` in `([\w/]+\.py)`", page)
    assert len(tests) >= 10 and len(names) >= 5
    for file, test in tests:
        assert f"def {test}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")
    for name, file in names:
        assert name in (ROOT / "src/noisefit" / file).read_text(encoding="utf-8")
