"""R's fitters: they check the arguments, then connect the formula to the numerical core."""
