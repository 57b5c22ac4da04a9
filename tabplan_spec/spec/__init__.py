"""The spec language: its types, and the reading of a document into them. Nothing here imports Numba or SciPy."""

from tabplan_spec.spec.spec import Spec

__all__ = ["Spec"]
