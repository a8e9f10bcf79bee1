"""Results set out for readers: fits side by side, and the page that goes with a release."""
