"""devbox beside its peers. scripts/bench runs it."""
