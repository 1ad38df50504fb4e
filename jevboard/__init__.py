"""Measure Jev's confidence on labeled data and pick cut-points. Only the names in `__all__` are public."""

from jevboard.version import __version__

__all__ = ["__version__"]
