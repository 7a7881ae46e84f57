"""The groups that describe datasets and dictionaries, so that a store stands alone."""
