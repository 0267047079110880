"""The machine: settings, the user's folders, files, processes, git, redaction."""
