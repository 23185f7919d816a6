"""The main job: every question about one table. `steps` computes, and `report` presents."""

from bayesppl.studies.interface import Study, study

__all__ = ["Study", "study"]
