"""Measure Jev's confidence on labeled data and pick cut-points. Only the names in `__all__` are public."""

import lazy_loader

# Every import of a submodule runs this file, so each name in `__init__.pyi` is loaded only when it is asked for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
