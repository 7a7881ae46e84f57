"""Prefect servers: a run's private one, and a lab's, with its deployments and results."""
