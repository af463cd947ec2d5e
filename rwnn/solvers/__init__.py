"""The output layer: from summaries of the rows to penalised least-squares coefficients."""
