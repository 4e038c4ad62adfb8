"""From the text of `fastmnl run`'s flags to policies and an environment."""

import argparse
import csv
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..environments.registry import environment_from_settings
from ..policies.registry import policy_class

# flag: the setting of an environment that it is short for
_MODEL_FLAGS = {"outcomes": "n_outcomes", "dim": "dim"}
_TABLE_FLAGS = {"data": "path", "outcome": "outcome", "features": "features", "rewards": "rewards"}
_SHARED_FLAGS = {"arms": "n_arms"}


def value(text: str) -> Any:
    """A number, true, false or none; anything else stays text. Whoever takes the value checks it."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def items(text: str) -> list[str]:
    """A list parted by commas, in which an item with a comma of its own is in double quotes."""
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def seeds(text: str) -> Any:
    return list(map(value, items(text))) if "," in text else value(text)


def rewards(text: str) -> list[tuple[str, Any]]:
    pairs = [item.rpartition("=") for item in items(text)]
    for label, _, reward in pairs:
        if not label:
            raise argparse.ArgumentTypeError(f"expected LABEL=VALUE,... as in no=0,yes=0.5; found {reward!r}")
    return [(label, value(reward)) for label, _, reward in pairs]


_READERS: dict[str, Callable[[str], Any]] = {
    "path": str,
    "outcome": str,
    "features": items,
    "categorical": items,
    "rewards": rewards,
}


def _named_settings(flag: str, words: Sequence[str], default: str) -> tuple[str, dict[str, Any]]:
    """Read `[NAME] [SETTING=VALUE ...]`."""
    name, *pairs = words if words and "=" not in words[0] else [default, *words]
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"{flag} takes one name and then SETTING=VALUE pairs, but {pair!r} is neither")
        if key in settings:
            raise ValueError(f"{flag} sets {key} twice")
        try:
            settings[key] = _READERS.get(key, value)(text)
        except argparse.ArgumentTypeError as error:
            raise ValueError(f"{key}: {error}") from None
    return name, settings


def policies_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """The policies, each under the words that asked for it."""
    policies, preset_used = {}, False
    for words in arguments.policy or [[]]:
        name, settings = _named_settings("--policy", words, "rs-mnl")
        kind = policy_class(name)
        label = " ".join([name, *(word for word in words if "=" in word)])
        if arguments.preset is not None and hasattr(kind, "preset") and "preset" not in settings:
            settings["preset"], preset_used = arguments.preset, True
        if label in policies:
            raise ValueError(f"--policy {label} is given twice")
        try:
            policies[label] = kind._from_settings(settings)
        except (ValueError, TypeError) as error:
            raise ValueError(f"--policy {name}: {error}") from None
    if arguments.preset is not None and not preset_used:
        raise ValueError(f"--preset applies to none of these policies: {', '.join(policies)}")
    return policies


def _given(arguments: argparse.Namespace, flags: Mapping[str, str]) -> dict[str, str]:
    return {flag: setting for flag, setting in flags.items() if getattr(arguments, flag) is not None}


def environment_from(arguments: argparse.Namespace) -> Any:
    default = "synthetic" if arguments.data is None else "table"
    name, settings = _named_settings("--env", arguments.env, default)
    if name == "table":
        for flag in _given(arguments, _MODEL_FLAGS):
            raise ValueError(
                f"--{flag} does not apply to a table, whose sizes follow from --rewards and --features"
            )
    else:
        for flag in _given(arguments, _TABLE_FLAGS):
            raise ValueError(f"--{flag} applies only to a table (--data FILE), not to the {name} environment")
    for flag, setting in _given(arguments, _MODEL_FLAGS | _TABLE_FLAGS | _SHARED_FLAGS).items():
        if setting in settings:
            raise ValueError(f"--{flag} and --env {setting}= set the same thing; give one of them")
        settings[setting] = getattr(arguments, flag)
    if name != "table":
        return environment_from_settings(name, settings)
    for flag in ("data", "outcome", "rewards"):
        if _TABLE_FLAGS[flag] not in settings:
            raise ValueError(f"a table needs --{flag}")
    try:
        return environment_from_settings(name, settings)
    except ValueError as error:
        if any(f" {setting}=" in str(error) for setting in ("encoding", "decimal", "categorical")):
            raise ValueError(f"{error}; such settings follow --env") from None
        raise
