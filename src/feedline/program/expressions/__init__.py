"""Python-syntax expressions over the columns of a RecordBatch."""

from feedline.program.expressions.expression import Expression

__all__ = ["Expression"]
