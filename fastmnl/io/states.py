"""Storing any `State` as named entries, and restoring it. Both follow from its declaration alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..kernels.state.base import State
from ..kernels.state.fields import Role
from ..kernels.state.layouts import Place
from ..kernels.state.slots import NumberSlot
from .archive import Archive, Entries

# Beyond any horizon, and so small that no position in a random stream overflows.
_LARGEST_COUNT = 2**46


def _stored_places(state: State) -> dict[str, Place]:
    return {
        ".".join((*place.path, place.slot.name)): place
        for place in state.layout.places
        if (field := place.slot.field).role is Role.STORED
        and (not field.saved_if or field.saved_if(place.settings))
    }


def _part_in_use(state: State, place: Place) -> Any:
    """A number, or a view of an array without its padding and its unused room."""
    owner, field = state.owner_of(place), place.slot.field
    value = getattr(owner, place.slot.name)
    if isinstance(place.slot, NumberSlot):
        return value
    value = value[..., : getattr(field.rule(place.settings), "width", None)]
    if field.used:
        count = int(field.used.count(owner))
        if count > value.shape[field.used.axis]:
            raise IndexError(count)
        value = value[(slice(None),) * field.used.axis + (slice(count),)]
    return value


def state_entries(state: State) -> Entries:
    """The stored fields, by their dotted names. Arrays are views."""
    return {name: _part_in_use(state, place) for name, place in _stored_places(state).items()}


@contextmanager
def _blaming(archive: Archive, name: str) -> Iterator[None]:
    try:
        yield
    except IndexError:
        raise archive.damaged(name) from None


def restore_state(state: State, archive: Archive) -> None:
    """Give a new state its stored fields. All are checked, since kernels check nothing."""
    places = _stored_places(state)
    rooms: dict[str, int] = {}
    for name, place in places.items():
        if used := place.slot.field.used:
            with _blaming(archive, name):
                length = archive.numbers(name).shape[used.axis]
            rooms[used.room] = max(length, rooms.get(used.room, getattr(place.settings, used.room)))
    state.resize(**rooms)
    places = _stored_places(state)
    # How much of a growing array is in use follows from the other fields.
    for name, place in sorted(places.items(), key=lambda item: item[1].slot.field.used is not None):
        with _blaming(archive, name):
            _restore_field(state, place, archive, name)
    for name, place in places.items():
        if (is_valid := place.slot.field.valid) and not is_valid(state.owner_of(place)):
            raise archive.damaged(name)


def _restore_field(state: State, place: Place, archive: Archive, name: str) -> None:
    kind = place.slot.kind
    if isinstance(place.slot, NumberSlot):
        value = (
            archive.number(name)
            if kind is float
            else archive.count(name, 1 if kind is bool else _LARGEST_COUNT)
        )
        setattr(state.owner_of(place), place.slot.name, value)
        return
    archive.fill(name, array := _part_in_use(state, place))
    if array.dtype == np.int64 and not 0 <= array.min(initial=0) <= array.max(initial=0) <= _LARGEST_COUNT:
        raise archive.damaged(name)
