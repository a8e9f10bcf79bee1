"""One module a command. Each imports what it needs when it runs, to keep start-up quick."""
