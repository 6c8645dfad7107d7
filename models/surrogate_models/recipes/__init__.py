"""A recipe chooses a stepper's parts, and how it is trained."""

from .default import DefaultRecipe
from .paper import PaperRecipe
from .recipe import Recipe

RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe}
