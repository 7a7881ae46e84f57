"""Few-shot recognition: every classifier on every split, and the errors that follow."""
