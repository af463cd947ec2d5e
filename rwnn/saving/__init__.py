"""Model files: a zip archive of JSON and numbers, described in docs/saving.md."""
