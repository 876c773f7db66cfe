"""The experiments' names, for a list that must not wait for the kernels to load."""

_NUMBERS = {
    "merging-figure": range(2, 13),
    "merging-table": range(2, 8),
    "growth-figure": range(5, 14),
    "growth-table": range(1, 5),
}
NAMES = tuple(f"{kind}-{number}" for kind, numbers in _NUMBERS.items() for number in numbers)
