"""Multilinear polynomials in named parameters: the leaf values of a diagram."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from padd.errors import LeafError, NotMultilinearError, VariableError
from padd.symbolic import convert_number, format_latex

if TYPE_CHECKING:
    import sympy

type Number = float | Fraction


class Parameter(NamedTuple):
    """A named unknown. A binary one is idempotent; two of the same `group` multiply to zero."""

    name: str
    binary: bool = False
    group: str | None = None


type Monomial = frozenset[Parameter]
_EMPTY_MONOMIAL: Monomial = frozenset()


class Polynomial:
    """An immutable sum of monomials with nonzero coefficients."""

    __slots__ = ("_hash", "_terms")

    def __init__(self, terms: Mapping[Monomial, Number]) -> None:
        self._terms = {monomial: c for monomial, c in terms.items() if c}
        self._hash: int | None = None

    @classmethod
    def of(cls, value: Leaf) -> Polynomial:
        """Return a polynomial unchanged, and a number as a constant polynomial."""
        if isinstance(value, Polynomial):
            return value
        if isinstance(value, str):
            raise LeafError(f"expected a number or a polynomial, got the string {value!r}")
        return cls({_EMPTY_MONOMIAL: value})

    @classmethod
    def sum(cls, values: Iterable[Leaf]) -> Polynomial:
        """Add `values` in time linear in their total number of terms."""
        terms: dict[Monomial, Number] = {}
        for value in values:
            for monomial, c in cls.of(value)._terms.items():
                terms[monomial] = terms.get(monomial, 0) + c
        return cls(terms)

    @property
    def terms(self) -> Mapping[Monomial, Number]:
        """The coefficient of each monomial; the constant's monomial is the empty set."""
        return MappingProxyType(self._terms)

    @property
    def parameters(self) -> frozenset[Parameter]:
        return _EMPTY_MONOMIAL.union(*self._terms)

    @property
    def degree(self) -> int:
        return max(map(len, self._terms), default=0)

    def to_leaf(self) -> Leaf:
        """Return the constant term if there are no parameters, and otherwise `self`."""
        return self if any(self._terms) else self._terms.get(_EMPTY_MONOMIAL, 0)

    def substitute(self, values: Mapping[str, Leaf]) -> Leaf:
        """Replace parameters, by name and simultaneously, with numbers or polynomials."""
        products = []
        for monomial, c in self._terms.items():
            product: Leaf = Polynomial({frozenset(p for p in monomial if p.name not in values): c})
            for name in sorted(p.name for p in monomial if p.name in values):
                product = product * values[name]
            products.append(product)
        return Polynomial.sum(products).to_leaf()

    def differentiate(self, name: str) -> Leaf:
        """Return the partial derivative in the parameter `name`."""
        validate_name(name)
        terms = {m - {p}: c for m, c in self._terms.items() for p in m if p.name == name}
        return Polynomial(terms).to_leaf()

    def to_sympy(self) -> sympy.Expr:
        """Return an expression with a plain `Symbol` for each parameter."""
        from sympy import Add, Mul, Symbol

        terms = self._terms.items()
        return Add(*(Mul(convert_number(c), *(Symbol(p.name) for p in m)) for m, c in terms))

    def __add__(self, other: Leaf) -> Polynomial:
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return Polynomial.sum((self, other))

    def __mul__(self, other: Leaf) -> Polynomial:
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        if not isinstance(other, Polynomial):
            return Polynomial({monomial: c * other for monomial, c in self._terms.items()})
        terms: dict[Monomial, Number] = {}
        for left, a in self._terms.items():
            for right, b in other._terms.items():
                if (monomial := _multiply_monomials(left, right)) is not None:
                    terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Leaf) -> Polynomial:
        return self + -other

    def __rsub__(self, other: Leaf) -> Polynomial:
        return -self + other

    def __truediv__(self, divisor: Number) -> Polynomial:
        if not isinstance(divisor, Real):
            return NotImplemented
        divisor = Fraction(1) * divisor  # keeps a quotient of integers exact
        return Polynomial({monomial: c / divisor for monomial, c in self._terms.items()})

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Polynomial):
            return self._terms == other._terms
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return not any(self._terms) and self.to_leaf() == other

    def __hash__(self) -> int:
        if self._hash is None:
            terms = self._terms
            self._hash = hash(frozenset(terms.items()) if any(terms) else self.to_leaf())
        return self._hash

    def __reduce__(self) -> tuple[type[Polynomial], tuple[dict[Monomial, Number]]]:
        return Polynomial, (self._terms,)  # omits `_hash`: string hashes differ between processes

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __repr__(self) -> str:
        terms = [(sorted(p.name for p in monomial), c) for monomial, c in self._terms.items()]
        text = ""
        for names, c in sorted(terms, key=lambda term: _make_sort_key(term[0])):
            magnitude = str(abs(c)) if isinstance(c, Fraction) else f"{abs(c):.6g}"
            sign = (" - " if c < 0 else " + ") if text else "-" * (c < 0)
            text += sign + " ".join(names if names and magnitude == "1" else [magnitude, *names])
        return text or "0"

    def _repr_latex_(self) -> str:
        return f"${format_latex(self.to_sympy())}$"


type Leaf = Number | Polynomial
type LeafOrLabel = Leaf | Any  # `Any` stands for `str`, so that numeric code needs no narrowing
_OPERAND_TYPES = (Polynomial, float, int, Real)  # `Real` is last: its isinstance check is slow


def parameter(name: str) -> Polynomial:
    """Return a continuous parameter, which may not be multiplied by itself."""
    return Polynomial({frozenset([Parameter(name)]): 1})


def binary(name: str, group: str | None = None) -> Polynomial:
    """Return a parameter that is 0 or 1. At most one parameter of a `group` is 1."""
    return Polynomial({frozenset([Parameter(name, True, group)]): 1})


def substitute_leaf(leaf: Leaf, values: Mapping[str, Leaf]) -> Leaf:
    """Substitute the parameters of a polynomial, and return any other leaf unchanged."""
    return leaf.substitute(values) if isinstance(leaf, Polynomial) else leaf


def validate_name(name: object) -> str:
    """Reject a parameter that is passed in place of its name."""
    if not isinstance(name, str):
        raise VariableError(f"expected a parameter's name as a string, got {name!r}")
    return name


def _make_sort_key(names: list[str]) -> tuple[int, list[tuple[str, int, str]]]:
    """Order monomials by degree, then in natural order: u9 before u10."""
    return len(names), [(name.rstrip("0123456789"), len(name), name) for name in names]


def _multiply_monomials(left: Monomial, right: Monomial) -> Monomial | None:
    """Return the product of two monomials, or None if it is zero."""
    if not left or not right:
        return left or right
    groups = {p.group: p for p in left if p.group is not None}
    if groups and any(p.group is not None and groups.get(p.group, p) != p for p in right):
        return None
    for shared in left & right:
        if not shared.binary:
            raise NotMultilinearError(f"the product squares non-binary parameter {shared.name!r}")
    return left | right
