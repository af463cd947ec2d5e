"""The choice of lambda."""
