"""Our environments and policies in other frameworks. Each adapter needs its optional extra."""

from typing import TYPE_CHECKING

import lazy_loader as _lazy_loader

if TYPE_CHECKING:
    from .coba import CobaEnvironment as CobaEnvironment
    from .coba import CobaLearner as CobaLearner
    from .gymnasium import GymnasiumEnv as GymnasiumEnv
else:
    __getattr__, __dir__, __all__ = _lazy_loader.attach(
        __name__, submod_attrs={"coba": ["CobaEnvironment", "CobaLearner"], "gymnasium": ["GymnasiumEnv"]}
    )
