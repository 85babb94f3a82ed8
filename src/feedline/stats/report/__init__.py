"""The HTML report."""

from feedline.stats.report.page import render

__all__ = ["render"]
