"""Tables and plots of results, in which every label stays text."""
