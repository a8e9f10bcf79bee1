from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

OPENING = """\
A steward releases a table of adults from the 2019 American Community Survey (US Census
Bureau, excerpted by NIST). An analyst who has only the release fits a model.

$ noisefit release acs.csv plan.toml -o release.json
$ noisefit fit release.json rich
"""
CLOSING = """
Made in {folder}:
  acs.csv          the table, standing in for a confidential one (terms: NOTICE.txt)
  plan.toml        what to release, and at what ε
  release.json     the release, which is safe to publish
  noisefit.ledger  the record of what was spent

Try next:
  cd {folder}
  noisefit fit release.json                        every analysis in the release
  noisefit report release.json -o report.html      a page to publish beside it
  noisefit synth release.json people --copies 20   synthetic data
  noisefit rehearse acs.csv plan.toml --n 5000     what a smaller table would give
  noisefit init YOUR.csv                           start a plan for your own table"""


def command(
    folder: Annotated[
        Path, typer.Argument(help="A folder to make. If the name is taken, it gets a number.")
    ] = Path("noisefit-demo"),
) -> None:
    """Release census data, and fit a model to the release."""
    from noisefit.demo import unpack
    from noisefit.demo.contrast import beside_nonprivate
    from noisefit.inference.published import load
    from noisefit.plan.document import Plan
    from noisefit.steward.run import release_to

    folder = unpack(folder)
    print(OPENING, flush=True)
    data, plan = folder / "acs.csv", Plan.from_toml(folder / "plan.toml")
    release_to(folder / "release.json", data, plan)
    print(beside_nonprivate(load(folder / "release.json").fit("rich"), data, plan))
    print(CLOSING.format(folder=quote(str(folder))))
