"""Tables as values, so that each one is shown, sorted and exported by the same code."""
