"""The ground floor: the `Problem`, our files, other tools' files, scores, errors and progress events."""

import lazy_loader

# Names load on first use (see __init__.pyi), which keeps `surrogate --help` fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
