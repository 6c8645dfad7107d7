"""The first step: generate, import or browse a dataset."""

from .pane import DataPane as DataPane
