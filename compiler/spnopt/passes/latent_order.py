"""The second pass: the elimination order of the latent variables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from padd.elimination import Schedule, rank_by_scope
from padd.family_components import flatten_branches
from spnopt._support.deadline import Deadline
from spnopt._support.formatting import format_list
from spnopt._support.hooks import Drawable
from spnopt._support.readonly import ReadOnly, read_only_property
from spnopt.errors import QueryError
from spnopt.graphical import ordering
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.options import OrderChoice

_SIZE_HEURISTICS = ("widest", "largest")
_MAX_DISPLAYED_NAMES = 8  # keeps a repr or an error message to about one line


@dataclass(frozen=True, eq=False, repr=False)
class Order(ReadOnly, Drawable, Schedule):
    """The latents' names in elimination order, with the order's bags and width."""

    form: Diagrams
    heuristic: str

    @property
    def diagrams(self) -> Diagrams:
        return self.form

    @read_only_property
    def latents(self) -> list[int]:
        """The latents' components, in elimination order."""
        if self.heuristic not in _SIZE_HEURISTICS:
            return list(self.ranking)
        sort = self.sort_components
        return self.diagrams.list_post_order(lambda branches: flatten_branches(map(sort, branches)))

    @cached_property
    def decomposition(self) -> ordering.EliminationOrder[str]:
        """The tree and path decompositions of the domain graph that this order induces."""
        names = self.diagrams.names
        cliques = ([names[latent] for latent in c] for c in self.diagrams.cliques.values())
        return ordering.build_elimination_order(cliques, list(self))

    @property
    def bags(self) -> tuple[frozenset[str], ...]:
        return self.decomposition.bags

    @property
    def width(self) -> int:
        return self.decomposition.width

    def __iter__(self) -> Iterator[str]:
        return map(self.diagrams.names.__getitem__, self.latents)

    def __getitem__(self, index: int) -> str:
        return self.diagrams.names[self.latents[index]]

    def __len__(self) -> int:
        return len(self.ranking)

    def __repr__(self) -> str:
        names = [self[index] for index in range(min(len(self), _MAX_DISPLAYED_NAMES))]
        suffix = f" and {len(self) - len(names):,} more" * (len(self) > len(names))
        return f"<Order ({self.heuristic}): {', '.join(names) or 'no latents'}{suffix}>"


def to_order(diagrams: Diagrams, choice: OrderChoice, deadline: Deadline) -> Order:
    """Order the latents by one of `ORDERS`, a list of names or node ids, or else the default."""
    if choice is None:
        choice = "min-degree" if diagrams.is_paper_form else "widest"
    if not isinstance(choice, str):
        return Order(diagrams, _rank_explicitly(diagrams, choice), "given")
    if choice in _SIZE_HEURISTICS:
        costs = count_unshared_terms(diagrams) if choice == "largest" else None
        return Order(diagrams, rank_by_scope(diagrams, costs), choice)
    ranking = diagrams.list_post_order(flatten_branches)
    if choice in ordering.HEURISTICS:
        # Break ties depth first: eliminating a parent before its child multiplies out its branches.
        cliques: list[tuple[int, ...]] = [(latent,) for latent in ranking]
        for name in diagrams:
            deadline.check()
            cliques.append(diagrams.get_clique(name))
        ranking = list(ordering.find_elimination_order(cliques, choice, deadline).vertices)
    else:
        assert choice == "depth-first"
    return Order(diagrams, ranking, choice)


def count_unshared_terms(diagrams: Diagrams) -> list[float]:
    """Per component, the number of terms that its elimination creates if no step is reused."""
    counts: list[float] = np.diff(diagrams.start).astype(float).tolist()
    for latent, branches in diagrams.branches.items():
        counts[latent] += sum(sum(map(counts.__getitem__, branch)) for branch in branches)
    return counts


def check_order_entries(diagrams: Diagrams, choice: OrderChoice) -> None:
    """Reject an explicit order with an entry that is neither a latent's name nor its node id."""
    if choice is None or isinstance(choice, str):
        return
    latents_by_entry = _map_entries_to_latents(diagrams)
    for entry in choice:
        if str(entry) not in latents_by_entry:
            names = format_list(list(diagrams.latents), _MAX_DISPLAYED_NAMES)
            raise QueryError(
                f"the order lists {entry!r}, which is not a sum node of the conditioned circuit; "
                f"the latents are: {names or 'none'}"
            )
    _rank_explicitly(diagrams, choice)  # rejects two entries for one latent


def _map_entries_to_latents(diagrams: Diagrams) -> dict[str, list[int]]:
    """A name maps to its latent, and a node id to all the latents that the node was split into."""
    latents_by_entry = {name: [latent] for name, latent in diagrams.latents.items()}
    for latent in diagrams.branches:
        latents_by_entry.setdefault(str(diagrams.node[latent]), []).append(latent)
    return latents_by_entry


def _rank_explicitly(diagrams: Diagrams, entries: Sequence[int | str]) -> list[int]:
    """Unlisted latents rank last. An entry may match no latent, since presolve removes sums."""
    latents_by_entry = _map_entries_to_latents(diagrams)
    ranking: dict[int, None] = {}
    for entry in entries:
        latents = latents_by_entry.get(str(entry), [])
        if any(latent in ranking for latent in latents):
            raise QueryError(f"the order lists {entry!r} twice")
        ranking |= dict.fromkeys(latents)
    return list(ranking | dict.fromkeys(diagrams.list_post_order(flatten_branches)))
