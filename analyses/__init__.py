"""One package for each analysis: what it computes, what it stores, and its chapter."""
