"""Fast simulation of multinomial-logit contextual bandits with limited adaptivity.

Names load on first use, so that `import fastmnl` and `fastmnl --help` do not wait for Numba.
"""

import os as _os
import sys as _sys

import lazy_loader as _lazy_loader

from ._version import VERSION as __version__  # noqa: F401
from .io.old_names import OldNames as _OldNames

_sys.meta_path.insert(0, _OldNames())

# Git on Windows checks out the link to ../kernels as a text file.
if _os.path.isfile(_os.path.join(__path__[0], "kernels")):
    __path__.append(_os.path.dirname(__path__[0]))

# __init__.pyi lists the public names, for this loader and for type checkers alike.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
