"""From an R formula and a table to arrays, and the spec that replays that on new rows."""
