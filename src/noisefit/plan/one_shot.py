"""The plan of a regression whose covariates are public, so that one noisy sum determines it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from noisefit.errors import NoisefitError
from noisefit.plan.analysis import Privacy, Scope, check_robust
from noisefit.plan.design import Design
from noisefit.plan.quantity import Declared
from noisefit.plan.regression import Regression


class OneShot(Regression, frozen=True, kw_only=True):
    kind: ClassVar[str] = "one_shot"
    robust: bool = True

    def check(self, declared: Declared, privacy: Privacy) -> None:
        super().check(declared, privacy)
        check_robust(self.robust, self.weight, privacy)

    def is_adaptive(self, declared: Declared) -> bool:
        return self.public_scope(declared) is None

    def public_scope(self, declared: Declared) -> Scope | None:
        """The rows that count if their outcome is present; None if no one sum can do the job.

        A gamma regression has no sufficient statistic, and a private weight or `where` hides
        which covariates the sum is over. The adaptive regression handles those.
        """
        design, scope = Design.of(self.formula, declared), self.scope(declared)
        names = [*design.covariates, *([] if self.weight is None else [self.weight])]
        names += () if scope.where is None else scope.where.columns
        if self.family == "gamma" or not all(declared[name].public for name in names):
            return None
        return replace(scope, columns=tuple(dict.fromkeys(names)))


def has_public_covariates(table: Mapping[str, Any], declared: Declared) -> bool:
    """Whether an analysis's table is a regression on public columns alone."""
    formula = table.get("formula")
    if not isinstance(formula, str) or not any(column.public for column in declared.values()):
        return False
    try:
        covariates = Design.of(formula, declared).covariates
    except NoisefitError:
        return "robust" in table  # the formula's own fault is reported once the record is built
    return bool(covariates) and all(declared[name].public for name in covariates)
