"""The built-in policies by name. Light to import, so that the command line can list them at once."""

from collections.abc import Mapping
from typing import Any

# name: (module, class)
POLICIES = {
    "rs-mnl": ("rsmnl", "RSMNL"),
    "b-mnl-cb": ("bmnlcb", "BMNLCB"),
    "greedy": ("greedy", "Greedy"),
    "thompson": ("thompson", "Thompson"),
    "oful-mlogb": ("mlogb", "OFULMLogB"),
    "ada-ofu-ecolog": ("ecolog", "AdaOFUECOLog"),
    "ofulog-plus": ("ofulog", "OFULogPlus"),
    "rs-glincb": ("rsglincb", "RSGLinCB"),
    "uniform": ("uniform", "Uniform"),
}


def policy_class(name: str) -> Any:
    from .._settings import registered_class

    return registered_class(__package__, POLICIES, name, "policy")


def policy_from_description(description: Mapping[str, Any]) -> Any:
    """The inverse of `policy.describe()`. Settings that are left out take their defaults."""
    settings = dict(description)
    return policy_class(settings.pop("name"))._from_settings(settings)
