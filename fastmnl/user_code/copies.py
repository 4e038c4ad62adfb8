"""Copies of users' objects, so that runs share no state."""

import copy
from typing import Any


def copy_for_run(name: str, value: Any, advice: str) -> Any:
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error) as error:
        raise TypeError(
            f"each run needs its own copy of {name}, but it cannot be copied ({error}); {advice}"
        ) from error
