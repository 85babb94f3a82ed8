"""A whole pipeline from one YAML file."""

from feedline.pipeline.building import Pipeline, load

__all__ = ["Pipeline", "load"]
