"""The study stage, with its result as the terminal shows it. This loads NumPy, unlike a command's module."""

from surrogate_pipeline.studies.stage import study as study
