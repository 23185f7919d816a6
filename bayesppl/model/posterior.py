"""A schema, statistics and priors: everything a fitted model is. Immutable."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from bayesppl.arrays import Floats
from bayesppl.data.queries import as_query, positions_of
from bayesppl.families import Block, Estimate
from bayesppl.families.best_mu import best_mu
from bayesppl.families.dirichlet import by_label
from bayesppl.families.shares import ClassShares
from bayesppl.model.mu_prior import MuPosterior
from bayesppl.model.schema import Rows, Schema, automatic
from bayesppl.model.scoring import Joint, MixedJoint, Question, by_chunk
from bayesppl.model.settings import Settings


@dataclass(frozen=True, eq=False)
class Posterior:
    settings: Settings
    schema: Schema
    class_counts: Floats
    # As gathered from the rows. `blocks` is the same with a shared μ decided.
    gathered: Sequence[Block]

    def __reduce__(self) -> Any:
        # Cached scorers may be closures, which do not pickle.
        return Posterior, tuple(getattr(self, field.name) for field in fields(self))

    def checked(self) -> "Posterior":
        """Raise now what would otherwise be raised at the first prediction."""
        for block in self.gathered:
            block.check()
        self.fixed_shares, self.class_alpha, self.powers  # noqa: B018
        return self

    def holding(self, class_counts: Floats, statistics: Iterable[Floats]) -> "Posterior":
        """The same model on other statistics."""
        blocks = [block.holding(s) for block, s in zip(self.gathered, statistics, strict=True)]
        return Posterior(self.settings, self.schema, class_counts, blocks)

    def can_take(self, settings: Settings) -> bool:
        """Whether these statistics serve those settings."""
        new, old = settings.attribute_weights, self.settings.attribute_weights
        if settings.learns_powers and not (self.settings.learns_powers and new == old):
            return False
        if not self.schema.chosen.keys() >= set(automatic(self.schema.requested(settings))):
            return False
        empty = self.schema.empty_blocks(settings)
        return list(map(_structure, empty)) == list(map(_structure, self.gathered))

    def with_settings(self, settings: Settings) -> "Posterior":
        """The same statistics under other settings."""
        if settings is self.settings:
            return self
        if not self.can_take(settings):
            raise ValueError(
                "Other families, bins or learned attribute weights need the rows. Call fit again."
            )
        empty = self.schema.empty_blocks(settings)
        blocks = [
            replace(block, families=new.families, smoothing=new.smoothing)
            for block, new in zip(self.gathered, empty, strict=True)
        ]
        return replace(self, settings=settings, gathered=blocks)

    @property
    def classes(self) -> list[Any]:
        return self.schema.classes.tolist()

    @property
    def chosen_from_rows(self) -> bool:
        """Whether some choice was made from the rows, which statistics cannot update."""
        binned = any(block.chosen_from_rows for block in self.gathered)
        return binned or bool(self.schema.chosen) or self.settings.learns_powers

    @property
    def levels(self) -> dict[int, Sequence[Any]]:
        """The levels, or the edges, of each column that has them, by position."""
        blocks = (block for block in self.gathered if block.levels)
        return {p: v for b in blocks for p, v in zip(b.positions.tolist(), b.levels, strict=True)}

    def encode(self, X: Any) -> Rows:
        table = as_query(X, self.schema.names, self.schema.named)
        return Rows(table.rows, [block.read(table) for block in self.gathered])

    # The shared μ

    def blocks_at(self, mu: Any) -> list[Block]:
        """The blocks with the model's μ set to a number, or to an array (..., 1, 1)."""
        smoothing = self.settings.smoothing._replace(alpha=None, mu=mu)
        return [replace(b, smoothing=smoothing) if b.follows_mu else b for b in self.gathered]

    @property
    def uses_mu(self) -> bool:
        return any(block.follows_mu for block in self.gathered)

    def _evidence_along(self, mu: Floats) -> Floats:
        """The log evidence at each μ, of the blocks that depend on it."""
        blocks = (block for block in self.blocks_at(mu.reshape(-1, 1, 1)) if block.follows_mu)
        return np.reshape(sum(block.log_evidence().sum(axis=-1) for block in blocks), mu.shape)

    @cached_property
    def mu_posterior(self) -> MuPosterior | None:
        if self.settings.has_mu_prior and self.uses_mu:
            return MuPosterior(self.settings.mu, self._evidence_along)
        return None

    @cached_property
    def shared_mu(self) -> float | None:
        """The μ that the data decided: the best by evidence, or the posterior's median."""
        if self.settings.learns_shared_mu and self.uses_mu:
            return float(best_mu(self._evidence_along)[0])
        return self.mu_posterior.median() if self.mu_posterior else None

    @cached_property
    def blocks(self) -> Sequence[Block]:
        return self.gathered if self.shared_mu is None else self.blocks_at(self.shared_mu)

    def with_mu_fixed(self) -> "Posterior":
        """The model with a shared μ that the data decided held as a given number."""
        if self.shared_mu is None:
            return self
        return replace(
            self, settings=self.settings.changed(mu=self.shared_mu), gathered=self.blocks
        )

    # The class shares

    @cached_property
    def class_alpha(self) -> Floats:
        given = self.settings.class_alpha
        if np.isscalar(given):
            return np.full(len(self.class_counts), given, np.float64)
        return by_label("class_alpha", given, self.classes)

    @cached_property
    def fixed_shares(self) -> Floats | None:
        given, size = self.settings.class_prior, len(self.class_counts)
        if given is None or isinstance(given, str):
            return None if given is None else np.full(size, 1 / size)
        return by_label("class_prior", given, self.classes)

    @cached_property
    def shares(self) -> ClassShares:
        return ClassShares.of(self.classes, self.class_counts, self.class_alpha)

    def log_shares(self, estimate: Estimate, without: tuple[int, float] | None = None) -> Floats:
        if self.fixed_shares is not None:
            with np.errstate(divide="ignore"):
                return np.log(self.fixed_shares)
        point = (
            self.shares.point_without(*without, estimate)
            if without
            else self.shares.point(estimate)
        )
        return point["theta"][0]

    @property
    def parts(self) -> list[Block]:
        """Everything with parameters: the blocks, then the class shares unless they are fixed."""
        return [*self.blocks, *([self.shares] if self.fixed_shares is None else [])]

    @property
    def is_proper(self) -> bool:
        return all(part.is_proper for part in self.parts)

    def require_proper(self) -> None:
        for part in self.parts:
            part.require_proper()

    # The terms of the joint

    @property
    def term_names(self) -> list[Hashable]:
        return [name for block in self.gathered for name in block.term_names]

    @property
    def term_order(self) -> np.ndarray:
        """The terms in the order of the table's columns."""
        return np.argsort(np.concatenate([b.positions[: len(b.term_names)] for b in self.gathered]))

    @cached_property
    def powers(self) -> list[Floats]:
        """Each block's attribute weights."""
        sizes, given = [len(b.term_names) for b in self.gathered], self.settings.attribute_weights
        if given is None:
            return [np.ones(size) for size in sizes]
        flat = self.schema.powers if self.settings.learns_powers else np.ones(sum(sizes))
        assert flat is not None
        if not self.settings.learns_powers:
            flat[positions_of(given.keys(), self.term_names)] = list(dict(given).values())
        return np.split(flat, np.cumsum(sizes)[:-1])

    def _joint_of(self, blocks: Sequence[Block], estimate: Estimate) -> Joint:
        scorers = [block.scorer(estimate) for block in blocks]
        return Joint(self.log_shares(estimate), scorers, self.powers)

    @cached_property
    def _joint(self) -> Joint:
        estimate, mixing = self.settings.how, self.mu_posterior
        joint = self._joint_of(self.blocks, estimate)
        if mixing is None or estimate.name != "predictive":
            return joint

        def joint_at_node(node: int) -> Joint:
            return self._joint_of(self.blocks_at(mixing.nodes[node]), estimate)

        return MixedJoint(
            joint.log_shares, joint.scorers, self.powers, mixing.log_weights, joint_at_node
        )

    def joint_at(self, log_alpha: float) -> Joint:
        if log_alpha == -np.inf:
            return self._joint
        return self._joint_of(self.blocks, self.settings.how._replace(log_alpha=log_alpha))

    def answer(self, question: Question, rows: Rows, outputs_per_class: int = 1) -> np.ndarray:
        outputs = outputs_per_class * len(self.class_counts)
        return by_chunk(partial(question, self.joint_at), rows, outputs)

    def log_evidence(self) -> float:
        if self.fixed_shares is None:
            total = self.shares.log_evidence().sum()
        else:
            total = xlogy(self.class_counts, self.fixed_shares).sum()
        if self.mu_posterior:
            total += self.mu_posterior.log_evidence
        blocks = (block for block in self.blocks if not (self.mu_posterior and block.follows_mu))
        return float(total + sum(block.log_evidence().sum() for block in blocks))


def _structure(block: Block) -> Any:
    """What must be equal for two blocks' statistics to mean the same."""
    shapes = {
        column: family.structure
        for family, columns in block.families.groups()
        for column in (columns.tolist() if family.structural else ())
    }
    return type(block), block.positions.tobytes(), shapes
