"""The steward's side: the only code that holds confidential rows."""
