"""Seeded circuits with dense layers, and the patches under which small ones are swept as such."""

from tests.stress.networks import RandomNetwork

DENSE_PATCHES = {
    "circuit.dense.detection._MIN_EDGES": 1,
    "circuit.dense.detection._MIN_EDGES_PER_OPERATION": 0,
    "circuit.dense.detection._MIN_MEAN_PARENTS": 0,
    "circuit.dense.detection._MAX_CELLS_PER_EDGE": 100,
}


class DenseNetwork(RandomNetwork):
    families = ("hidden_tree", "rat")

    def _build_hidden_tree(self, scope):
        state_count = self.rng.choice([2, 3, 4, 8, 9])
        return self._build_sum(self._build_latent_states(scope, state_count, is_branching=True))

    def _build_rat(self, scope):
        unit_count, depth = self.rng.randint(3, 4), self.rng.randint(1, 3)
        orders = [self.rng.sample(scope, len(scope)) for _ in range(self.rng.randint(1, 3))]
        trees = [self._build_region_products(order, unit_count, depth) for order in orders]
        return self._build_sum([product for products in trees for product in products])

    def _build_region_products(self, scope, unit_count, depth):
        """Return the outer product of two halves' units; at `depth` 0, products of leaves."""
        if depth == 0 or len(scope) == 1:
            leaves = [[self._build_leaf(v) for v in scope] for _ in range(unit_count)]
            return [self._build_product(factors) for factors in leaves]
        halves = []
        for half in (scope[: len(scope) // 2], scope[len(scope) // 2 :]):
            units = self._build_region_products(half, unit_count, depth - 1)
            is_leaf_region = len(units) == unit_count
            halves.append(
                units if is_leaf_region else [self._build_sum(units) for _ in range(unit_count)]
            )
        return [self._build_product([a, b]) for a in halves[0] for b in halves[1]]
