"""People's trials as one table of numbers, for every analysis of them."""
