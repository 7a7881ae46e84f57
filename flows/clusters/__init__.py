"""The Dask cluster of a run: choosing it, starting it, and giving it work."""
