"""People's answers as arrays of numbers, for every analysis of them."""
