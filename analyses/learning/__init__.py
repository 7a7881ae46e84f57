"""Which rule, on which representation, learns as people do."""
