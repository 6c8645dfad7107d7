"""What joins the stages: the whole workflow, repeats, studies, reports and the workspace index."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
