"""A study's inputs in the report."""

from patchyard.analyses.descriptions.chapter import datasets, dictionaries, faces, networks

VIEWS = {
    "features": dictionaries.VIEW,
    "networks": networks.VIEW,
    "datasets": datasets.VIEW,
    "faces": faces.VIEW,
}
