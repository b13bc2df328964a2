"""What surrounds every learner: encoding, signed weights, cross-fitting, calibration, and the list of learners.

The layers that decide use only the names in __init__.pyi, as `fitting.name`. Each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
