"""Which columns a column is computed from. Importing this module does not import Spark."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple


class Lineage(NamedTuple):
    """The entries of `derive` that some columns need, and the `stored` columns behind them, folded."""

    derived: dict[str, str]
    stored: set[str]


def folded(name: str) -> str:
    """A name finds a stored column in any letter case, and a derived one only exactly."""
    return name.strip().casefold()


def trace(names: Iterable[str], derive: Mapping[str, str], reads: Callable[[str], Iterable[str]]) -> Lineage:
    """`reads` gives the columns that the expression of a derived column names."""
    wanted, derived = set(names), {}
    # Backwards, since each expression may use those before it.
    for name, text in reversed(list(derive.items())):
        if name in wanted:
            derived[name] = text
            wanted = wanted - {name} | set(reads(name))
    return Lineage(derived, set(map(folded, wanted)))
