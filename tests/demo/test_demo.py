import re
import subprocess
import sys
from importlib.resources import files

import pandas as pd
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import noisefit as nf
from noisefit.demo import acs

# With these hidden, only the package's own dependencies are left.
BARE = """
import sys
for name in "statsmodels formulaic patsy polars fastexcel pyreadstat pyspark".split():
    sys.modules[name] = None
from noisefit.cli.app import main
main()
"""


def test_the_demo_runs_twice_without_extras_and_shows_both_fits(tmp_path):
    def demo():
        command = [sys.executable, "-c", BARE, "demo"]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")

    printed, file = demo(), tmp_path / "noisefit-demo" / "release.json"
    first = file.read_bytes()
    assert "cd noisefit-demo-2" in demo()
    assert file.read_bytes() == first != (tmp_path / "noisefit-demo-2/release.json").read_bytes()
    assert all(made.name in printed for made in file.parent.iterdir())

    rows = acs().assign(rich=lambda t: (t.income > 50_000) * 1)
    for name, column in nf.load(file).plan.columns.items():
        if hasattr(column, "levels"):
            rows[name] = pd.Categorical(rows[name], column.levels)
    model = smf.logit("rich ~ age + education + sex + race", rows).fit(cov_type="HC0", disp=0)
    private = nf.load(file).fit("rich")
    for term, value in model.params.items():
        line = re.search(rf"^{re.escape(term)} (.*)", printed, re.M)[1]
        shown = list(map(float, re.findall(r"-?[\d.]+", line)))
        assert_allclose([shown[0], shown[3]], [private.params[term], value], rtol=1e-3)
        assert_allclose(shown[4:6], model.conf_int().loc[term], atol=6e-4)


def test_the_extract_is_small_and_carries_its_notice(shared):
    folder = files("noisefit.demo")
    assert len(folder.joinpath("acs.csv.gz").read_bytes()) < 300_000
    notice = folder.joinpath("NOTICE.txt").read_bytes()
    assert notice.endswith((shared / "data/acs/NIST_LICENSE.txt").read_bytes())


def test_a_folder_that_cannot_be_made_is_explained(cli):
    done = cli("demo", "nowhere/demo")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Can't make the folder" in done.stderr
