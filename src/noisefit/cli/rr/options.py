"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DESIGN_HELP = (
    "coin, direct, forced:YES,NO, warner:P, crosswise:P, triangular:P, unrelated:P,PREVALENCE, "
    "custom:YES_IF_TRAIT,YES_IF_NOT, epsilon:E or factor:F. Numbers may be fractions, as 1/6."
)
DATA_DESIGN_HELP = DESIGN_HELP + (
    " Also columns:YES_IF_TRAIT,YES_IF_NOT for a design in each row; or, with --groups, "
    "lie-detector, cheater-detection or unrelated-unknown, as in lie-detector:1=5/6,2=1/6."
)

Text = str | None
Texts = list[str] | None

DesignOption = Annotated[str, typer.Option("--design", help=DESIGN_HELP)]
DataDesignOption = Annotated[str, typer.Option("--design", help=DATA_DESIGN_HELP)]
Levels = Annotated[Text, typer.Option(help="For k categories: the answers, between commas.")]
Rounded = Annotated[
    bool, typer.Option("--rounded", help="Move the design to 36ths, for dice; never less private.")
]
File = Annotated[Path, typer.Argument(help="CSV, Excel, Parquet, Stata, SPSS or SAS.")]
Yes = Annotated[
    Texts, typer.Option(metavar="CODE", help="The code that means yes, if it is not plain.")
]
No = Annotated[Texts, typer.Option(metavar="CODE", help="The code that means no.")]
Missing = Annotated[
    Texts,
    typer.Option(
        metavar="CODE", help="A code for a skipped answer, or COLUMN=CODE. May be repeated."
    ),
]
Where = Annotated[
    Texts, typer.Option(metavar="COLUMN=VALUE", help="Keep only such rows. May be repeated.")
]
Groups = Annotated[Text, typer.Option(help="The column of groups, in a two-group design.")]
Weights = Annotated[
    Text, typer.Option("--weights", "--weight", help="The column of survey weights.")
]
Strata = Annotated[Text, typer.Option(help="The column of strata.")]
Clusters = Annotated[Text, typer.Option(help="The column of clusters.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
DecimalMark = Annotated[Text, typer.Option(help='The decimal mark, "." or ",".')]
Worksheet = Annotated[Text, typer.Option("--sheet", help="The worksheet, in a workbook.")]
