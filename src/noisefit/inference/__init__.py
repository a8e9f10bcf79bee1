"""The analyst's side: estimators, intervals, tests and synthesis."""
