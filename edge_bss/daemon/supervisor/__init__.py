"""The supervisor's core: it keeps an engine running, and turns what that reports into records and a status."""
