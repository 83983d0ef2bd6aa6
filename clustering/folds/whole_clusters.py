"""Leave-cluster-out: folds and a holdout of whole clusters. A noise row is in no cluster, and stands alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..neighbours.disjoint import components
from .groups import Members, counts_by_fold, place_groups
from .plan import HELD_OUT, TRAINING, BlockCounts, Plan, pack, past_sides, require
from .quotas import filling_quotas, holdout_quotas
from .strata import Strata


class Units(NamedTuple):
    """What is never split: a cluster with all that groups tie to it, or a group of noise rows.

    A unit is numbered as its lowest cluster, or else as its group, counting on from the number of strata.
    """

    of_stratum: np.ndarray  # (strata,); −1 for noise
    of_group: np.ndarray  # (groups,)
    members: Members  # every row but the noise of no group, with its unit as its group

    @classmethod
    def of(cls, strata: Strata, total: BlockCounts, n_groups: int) -> "Units":
        grouped = total.members
        ties = ~strata.noise[grouped.stratum]
        unit = np.arange(len(strata) + n_groups)
        if ties.any():
            unit = components(len(unit), strata.cluster[grouped.stratum[ties]], len(strata) + grouped.group[ties])
        of_stratum, of_group = np.where(strata.noise, -1, unit[strata.cluster]), unit[len(strata) :]
        cells = total.loose.sum(axis=0)
        np.add.at(cells, (grouped.stratum, grouped.past + 1), grouped.count)
        stratum, state = np.nonzero(cells * ~strata.noise[:, None])
        clustered = of_stratum[stratum], stratum, state - 1, cells[stratum, state]
        noise = (column[~ties] for column in grouped._replace(group=of_group[grouped.group]))
        return cls(of_stratum, of_group, Members(*map(np.concatenate, zip(clustered, noise, strict=True))))

    def past(self, known: np.ndarray) -> np.ndarray:
        """(units,) what is `known` of the groups that are units by themselves, and −1 for the others."""
        return np.concatenate([np.full(len(self.of_stratum), -1, np.int32), known])

    def by_stratum(self, folds: np.ndarray) -> np.ndarray:
        """Each stratum's fold, given each unit's."""
        return np.append(folds, -1)[self.of_stratum]


def cluster_folds(
    strata: Strata, total: BlockCounts, known: np.ndarray, earlier: Sequence[Plan], rng: np.random.Generator
) -> Plan:
    """Each cluster in one fold: the fold of most of its rows, if they had any. Noise rows even out the sizes."""
    units = Units.of(strata, total, len(known))
    members, kept, free = units.members, total.kept * strata.noise[:, None], total.free * strata.noise
    n_folds, n_alone = kept.shape[1], kept.sum() + free.sum()
    if (n_units := len(np.unique(members.group))) + n_alone < n_folds:
        require(len(np.unique(strata.cluster[members.stratum])) + n_alone, "clusters", n_folds)
        raise InputError(
            f"Groups span clusters and tie them into {n_units} inseparable set(s), too few for {n_folds} "
            "leave-cluster-out folds. Use the stratified scheme, or drop the groups."
        )
    folds = pack(strata, members, units.past(known), kept, earlier, rng, units.by_stratum)
    placed = kept + counts_by_fold(members, folds, kept.shape)
    quotas = filling_quotas(placed.sum(axis=0), free, rng) if free.any() else 0 * kept
    return replace(total.dealing(folds[units.of_group], placed, quotas, rng), by_stratum=units.by_stratum(folds))


def cluster_holdout(
    strata: Strata, total: BlockCounts, known: np.ndarray, share: float, rng: np.random.Generator, n_folds: int
) -> Plan:
    """Hold out whole clusters that come to about `share` of the rows, and that share of the noise.

    A cluster is held out if most of its rows were. Its other rows then follow it, but a held-out row that has strayed
    into a training cluster stays held out, with its group, and draws nothing else after it.
    """
    units, group_sides = Units.of(strata, total, len(known)), past_sides(total.members, known)
    kept, free = total.kept * strata.noise[:, None], total.free * strata.noise
    sides = _unit_sides(units, group_sides, share, 0 if free.any() or kept.any() else n_folds, rng)
    by_stratum, group_sides = units.by_stratum(sides), np.maximum(group_sides, sides[units.of_group])
    placed = counts_by_fold(total.members, group_sides, kept.shape)
    quotas = 0 * kept
    if free.any():
        quotas = holdout_quotas(strata, kept + placed * strata.noise[:, None], free, share, rng)
    following = (total.free + total.kept[:, TRAINING])[:, None] * (by_stratum[:, None] == [TRAINING, HELD_OUT])
    placed += following + np.where(strata.noise[:, None], kept, total.kept * [0, 1])
    return replace(total.dealing(group_sides, placed, quotas, rng), by_stratum=by_stratum, is_holdout=True)


def _unit_sides(
    units: Units, group_sides: np.ndarray, share: float, n_training: int, rng: np.random.Generator
) -> np.ndarray:
    """(units,) each one's side. At least `n_training` are left for training, if the past allows."""
    members, sides = units.members, units.past(group_sides)
    new, training, held = (
        np.bincount(members.group, members.count * (members.past == past), len(sides))
        for past in (-1, TRAINING, HELD_OUT)
    )
    sizes = new + training + held
    against = training if training.any() else new  # when the share rises, training rows are handed in as new
    sides = np.where(sides >= 0, sides, np.select([held > against, training > 0], [HELD_OUT, TRAINING], -1))
    sides = sides.astype(np.int32)
    undecided = np.flatnonzero((sides < 0) & (sizes > 0))
    # Only size counts, since no cluster can be on both sides. Stray rows are held out whatever their cluster does.
    strays = held[sides != HELD_OUT].sum()
    movable = members._replace(stratum=0 * members.stratum)
    one_stratum, placed = Strata.of(np.zeros(1, np.int64)), np.array([[-strays, strays]], np.int64)
    sides = place_groups(one_stratum, movable, sides, placed, np.array([1 - share, share]), rng)
    undecided = undecided[np.argsort(sizes[undecided], kind="stable")]
    shortage = n_training - np.count_nonzero((sides == TRAINING) & (sizes > 0))
    sides[undecided[sides[undecided] == HELD_OUT][: max(shortage, 0)]] = TRAINING
    clusters = undecided[undecided < len(units.of_stratum)]
    if not (units.by_stratum(sides) == HELD_OUT).any():
        sides[clusters[:1]] = HELD_OUT
    return sides
