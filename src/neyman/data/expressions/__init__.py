"""Cuts, derived columns and weights, with C++'s meaning. They are parsed and computed here, and never run as code."""

from neyman.data.expressions.interpreter import evaluate_expression, passing, with_definitions, with_derivable
from neyman.data.expressions.references import (
    compared_with_text,
    factors_in,
    has_column,
    is_constant,
    is_expression,
    lacking,
    names_in,
)
from neyman.data.expressions.typed import Typed, all_as_typed, as_typed

__all__ = [
    "Typed",
    "all_as_typed",
    "as_typed",
    "compared_with_text",
    "evaluate_expression",
    "factors_in",
    "has_column",
    "is_constant",
    "is_expression",
    "lacking",
    "names_in",
    "passing",
    "with_definitions",
    "with_derivable",
]
