"""Model files and pickles. The format is described in docs/saving.md."""
