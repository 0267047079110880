"""The project's code at work: interpreters, tests, probes and consent."""
