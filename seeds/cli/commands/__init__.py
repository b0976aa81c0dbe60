"""Define the commands. Each imports its work only when it runs, so that a start is quick."""
