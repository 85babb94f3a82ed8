"""The same Datasets and Loaders on a Ray cluster. It needs the extra `ray`."""

from feedline.integrations.ray.data import Datasource, to_ray, transform
from feedline.integrations.ray.executor import RayExecutor

__all__ = ["Datasource", "RayExecutor", "to_ray", "transform"]
