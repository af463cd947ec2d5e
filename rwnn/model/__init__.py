"""Fitted models: their fields, predictions and reports."""
