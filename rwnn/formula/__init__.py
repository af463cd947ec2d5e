"""Turns an R formula and a table into arrays, and records a spec that does the same for new rows.

Training goes through these modules, and `training.learn` leads the way:

1. `syntax` parses the text, `terms` expands its right side, and `parsed` holds the result.
2. `compiler` turns each expression into a `program`, whose steps call R's vocabulary in `functions`.
3. `model_frame` runs the programs on a `table`, whose `columns` it reads as R's `values`.
4. `column_stats` counts the missing values and the levels, and `screening` looks for badly read files.
5. `response` and `predictors` fix the classes and the levels.
6. `spec` records each `variable` and term as plain data, and builds the design matrix from them.

Prediction starts in `newdata`, and repeats steps 3 and 6 with nothing left to learn.
"""
