"""A model's columns and classes, and which factor each column belongs to."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints, Labels
from bayesppl.data.matching import LabelIndex
from bayesppl.data.queries import positions_of
from bayesppl.factors.encoding import Encoding
from bayesppl.factors.factor import Factor
from bayesppl.factors.family import Assignment, Family
from bayesppl.families import Categorical
from bayesppl.families.forest import ForestFactor
from bayesppl.families.two_valued import NONE_SEEN, TwoValueEncoding, ValuesSeen
from bayesppl.fitting.changes import family_with
from bayesppl.fitting.parents import (
    THROUGH_BINS,
    empty_forest,
    given_parents,
    is_table,
    linked_by,
    may_be_linked,
    require_tables,
)
from bayesppl.fitting.settings import AUTO, TREE, Settings

CATEGORICAL = Categorical()
# The place of `numeric=` among the stated families, after that of labels.
_NUMERIC = 1
_TABLE_SETTINGS = {setting.name for setting in fields(Categorical)}


class Requested(NamedTuple):
    """Each column's family, which may still be "auto"; and the numbers that are two labels."""

    families: Assignment
    two_valued: Mapping[int, list[float]]

    def automatic(self) -> list[int]:
        groups = self.families.groups() if AUTO in self.families.families else ()
        return sorted(p for family, at in groups if family == AUTO for p in at.tolist())


@dataclass(frozen=True, eq=False)
class Schema:
    """What a fit learned apart from statistics and levels."""

    names: Sequence[Hashable]
    named: bool
    # Which columns came as numbers.
    numeric: Flags
    classes: Labels
    # How each column was stored, as `Table.types` gives it, for simulating a table like it.
    types: Labels
    values_seen: ValuesSeen = NONE_SEEN
    # Choices made from the rows: the families of "auto" by position, and each term's power.
    chosen: Mapping[int, Family] = field(default_factory=dict)
    powers: Floats | None = None
    # What `dependence=` learned from the rows, as values that can be saved. For "tree" it is each
    # child's parent by position, and for "auto" a (family, positions) pair for each added factor.
    structure: Any = None
    # How the training file was read, as plain JSON data, if the table came from one.
    reading: object = None

    def _entries(self, settings: Settings) -> Iterator[tuple[Ints, Any]]:
        """The positions that each key of ``columns=`` names, with its value."""
        index = LabelIndex(self.names) if settings.columns else None
        for key, given in (settings.columns or {}).items():
            assert index is not None
            is_group = isinstance(key, tuple | range) and key not in index.exact
            yield np.array(positions_of(key if is_group else [key], index), np.intp), given

    def _stated(self, settings: Settings) -> Assignment:
        """The families, before a dict changes any of their settings."""
        families, choice = [CATEGORICAL, settings.numeric_family], self.numeric.astype(np.intp)
        for positions, given in self._entries(settings):
            if not isinstance(given, dict):
                choice[positions] = len(families)
                families.append(given)
        return Assignment(tuple(families), choice)

    def may_be_labels(self, settings: Settings) -> Ints:
        """The positions of the columns that are taken for labels if they have two values."""
        stated = self._stated(settings)
        may = [f == AUTO or getattr(f, "two_values", "") == "labels" for f in stated.families]
        return np.array(may)[stated.choice].nonzero()[0]

    def watched(self, settings: Settings) -> Ints:
        """Those, and the other Normal columns, which a change of settings may make the same."""
        stated = self._stated(settings)
        may = [family == AUTO or hasattr(family, "two_values") for family in stated.families]
        return np.array(may)[stated.choice].nonzero()[0]

    def all_values_seen(self, settings: Settings) -> ValuesSeen:
        """Those of the earlier study too."""
        if settings.prior is None or not settings.prior_weight:
            return self.values_seen
        return self.values_seen.plus(settings.prior.values_seen_in(self.names))

    def _two_valued(self, settings: Settings, changes: list[tuple[Ints, Any]]) -> dict[int, Any]:
        """A dict of a table's settings says that a column is labels, and any other denies it."""
        if not len(self.values_seen.positions):
            return {}
        allowed, assured = set(self.may_be_labels(settings).tolist()), []
        for positions, change in changes:
            if {key.partition("__")[0] for key in change} <= _TABLE_SETTINGS:
                assured += positions.tolist()
            else:
                allowed -= set(positions.tolist())
        found = self.all_values_seen(settings).labels(assured)
        return {position: found[position] for position in sorted(allowed & found.keys())}

    def parents(self, settings: Settings) -> Mapping[int, int]:
        """Each child's parent, by position."""
        if settings.dependence is None or isinstance(settings.dependence, str):
            return (self.structure or {}) if settings.has_parents else {}
        return given_parents(settings.dependence, self.names)

    def may_be_linked(self, settings: Settings) -> Flags:
        return may_be_linked(self._stated(settings), _NUMERIC)

    def _through_bins(self, settings: Settings, stated: Assignment) -> Flags:
        """The numbers that have a parent or a child, and by default all those of a learned tree."""
        linked = linked_by(self.parents(settings))
        require_tables(linked, stated, may_be_linked(stated, _NUMERIC), self.names)
        is_default = settings.learned_dependence == TREE and settings.numeric is None
        wanted = (stated.choice == _NUMERIC) & is_default
        wanted[linked] = True
        return wanted & ~np.array(list(map(is_table, stated.families)))[stated.choice]

    def requested(self, settings: Settings) -> Requested:
        stated = self._stated(settings)
        families, choice = list(stated.families), stated.choice
        changes = [entry for entry in self._entries(settings) if isinstance(entry[1], dict)]
        if settings.has_parents:
            binned = self._through_bins(settings, stated)
            choice[binned] = len(families)
            families.append(THROUGH_BINS)
            # A column with no value in these rows has nothing to cut, and may be labels in others.
            positions, rows = self.values_seen.positions, self.values_seen.rows
            changed = [position for at, _ in changes for position in at]
            choice[
                np.setdiff1d(positions[(rows == 0) & binned[positions]], changed).astype(int)
            ] = 0
        if two_valued := self._two_valued(settings, changes):
            choice[list(two_valued)] = len(families)
            families.append(CATEGORICAL)
        for positions, change in changes:
            before = choice[positions]
            for old in np.unique(before):
                # A group has one prior, so a change to any of its columns is a change to all.
                is_group = getattr(families[old], "is_multivariate", False)
                choice[choice == old if is_group else positions[before == old]] = len(families)
                families.append(family_with(families[old], change))
        return Requested(Assignment(tuple(families), choice), two_valued)

    def assigned(self, settings: Settings) -> Requested:
        """As requested, with the family that was chosen in place of each "auto"."""
        requested = self.requested(settings)
        if not (automatic := requested.automatic()):
            return requested
        families, choice = requested.families.families, requested.families.choice
        picked = {family: len(families) + i for i, family in enumerate(set(self.chosen.values()))}
        choice[automatic] = [picked[self.chosen[position]] for position in automatic]
        return requested._replace(families=Assignment((*families, *picked), choice))

    def added(self, settings: Settings) -> Sequence[tuple[Family, Sequence[int]]]:
        """The family and the positions of each factor over columns that others cover already."""
        return (self.structure or ()) if settings.learned_dependence == AUTO else ()

    def empty_factors(self, settings: Settings) -> Iterator[Factor[Any]]:
        """The factors, with no statistics yet: each column's own, and then the added ones."""
        yield from self._own_factors(settings)
        for family, positions in self.added(settings):
            at, names = np.array(positions, np.intp), [self.names[p] for p in positions]
            families = Assignment((family,), np.zeros(len(at), np.intp))
            yield self._factor(settings, family.encoding(at, names), families)

    def _factor(self, settings: Settings, encoding: Encoding, families: Assignment) -> Factor[Any]:
        classes, seed = self.classes.tolist(), settings.random_state
        return families[0].factor(
            encoding, families, settings.smoothing, classes, random_state=seed
        )

    def _apart(self, settings: Settings, positions: Ints) -> list[Ints]:
        """A sampled family's columns one by one, or together in the order of their tuple."""
        for listed, given in self._entries(settings):
            if getattr(given, "is_multivariate", False) and np.isin(positions, listed).all():
                return [listed[np.isin(listed, positions)]]
        return list(positions[:, None])

    def _own_factors(self, settings: Settings) -> Iterator[Factor[Any]]:
        """One factor for the columns that parents link, and one for each other kind of family."""
        assignment, two_valued = self.assigned(settings)
        is_linked = np.zeros(len(self.names), np.bool_)
        if parents := self.parents(settings):
            forest = empty_forest(parents, self.names, assignment, two_valued)
            is_linked[forest.positions] = True
            yield ForestFactor(
                forest,
                assignment.take(forest.positions),
                settings.smoothing,
                self.classes.tolist(),
                is_naive_by_default=settings.is_naive_by_default and settings.mu is None,
            )
        members: dict[tuple[str, int], list[Ints]] = {}
        for family, positions in assignment.groups():
            if not len(positions := positions[~is_linked[positions]]):
                continue
            kind = (
                "TwoValued" if two_valued and positions[0] in two_valued else type(family).__name__
            )
            if family.is_sampled:
                members |= {(kind, int(x.min())): [x] for x in self._apart(settings, positions)}
                continue
            group = int(positions[0]) if family.is_multivariate else 0
            members.setdefault((kind, group), []).append(positions)
        # The order must not depend on the settings: learned powers are stored in it.
        for (kind, _), parts in sorted(members.items()):
            positions = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
            whole = len(positions) == len(self.names)
            names = self.names if whole else [self.names[p] for p in positions]
            family = assignment[positions[0]]
            if kind == "TwoValued":
                encoding = TwoValueEncoding(positions, names, [two_valued[p] for p in positions])
            elif family.is_sampled:
                stated = self._stated(settings)
                encoding = family.encoding.among(positions, self.names, self.numeric, stated)
            else:
                encoding = family.encoding(positions, names)
            yield self._factor(settings, encoding, assignment.take(positions))
