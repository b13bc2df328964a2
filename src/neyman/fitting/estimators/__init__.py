"""The list of learners. Each file holds one public class, and the file's name is that learner's."""

import pkgutil

LEARNERS = tuple(module.name for module in pkgutil.iter_modules(__path__))
