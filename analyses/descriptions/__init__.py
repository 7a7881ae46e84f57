"""The groups that describe a study's datasets and features, so that a store stands alone."""
