"""Makes passages fit a budget. Whatever is kept is kept word for word, and the weakest give way first."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.text.terms import terms
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.settings import Compression

Cost = Callable[[Citation], int]

_GAP = " … "
_SHORT_BYTES = 400
"""A passage this short is kept whole or not at all."""
_MAX_BUDGET_MULTIPLE = 3
_LEAST_CUT = 80


def compress_passages(
    passages: Sequence[Citation], query: str, budget: int, cost: Cost, methods: Sequence[Compression]
) -> tuple[list[Citation], list[tuple[Compression, int, int]]]:
    """Return what fits, best first, and the tokens before and after each method that was needed."""
    kept, steps = list(passages), []
    query_terms = set(terms(query))
    for method in methods:
        if (before := sum(map(cost, kept))) <= budget:
            break
        candidates = list(_leading(kept, _MAX_BUDGET_MULTIPLE * budget, cost, at_least=1))
        kept = _METHODS[method](candidates, query_terms, budget, cost)
        steps.append((method, before, sum(map(cost, kept))))
    return list(_leading(kept, budget, cost)), [step for step in steps if step[1] != step[2]]


def _leading(passages: Sequence[Citation], budget: int, cost: Cost, at_least: int = 0) -> Iterator[Citation]:
    for number, passage in enumerate(passages):
        if cost(passage) <= budget or number < at_least:
            budget -= cost(passage)
            yield passage


def _units(passage: Citation) -> list[str]:
    return [passage.text] if len(passage.text.encode()) <= _SHORT_BYTES else sentences(passage.text)


def _with_only(passage: Citation, units: Sequence[str], chosen: Sequence[int]) -> Citation:
    if len(chosen) == len(units):
        return passage
    order = sorted(chosen)
    pieces = (("" if not at else "\n" if n - 1 == order[at - 1] else _GAP) + units[n] for at, n in enumerate(order))
    return replace(passage, text="".join(pieces))


def _per_passage(
    choose: Callable[[list[set[str]], set[str]], list[int]],
) -> Callable[[list[Citation], set[str], int, Cost], list[Citation]]:
    def method(passages: list[Citation], query_terms: set[str], budget: int, cost: Cost) -> list[Citation]:
        excess = sum(map(cost, passages)) - budget
        # The best passage stays whole for as long as it fits at all.
        for at in reversed(range(len(passages))):
            if excess > 0 and (at or cost(passages[0]) > budget) and len(units := _units(passages[at])) > 1:
                chosen = choose([set(terms(unit)) for unit in units], query_terms)
                shorter = _with_only(passages[at], units, chosen or range(len(units)))
                excess -= cost(passages[at]) - cost(shorter)
                passages[at] = shorter
        return passages

    return method


def _matching(units: list[set[str]], query_terms: set[str]) -> list[int]:
    """The sentences that share words with the request."""
    best = max(len(unit & query_terms) for unit in units)
    return [n for n, unit in enumerate(units) if best and 2 * len(unit & query_terms) >= best]


def _central(units: list[set[str]], query_terms: set[str]) -> list[int]:
    """The half of the sentences that have most in common with the request and with the rest."""
    spread = Counter(term for unit in units for term in unit)
    worth = [
        (len(unit & query_terms), sum(spread[term] - 1 for term in unit) / (len(unit) + 3) + (n == 0))
        for n, unit in enumerate(units)
    ]
    return sorted(range(len(units)), key=worth.__getitem__)[len(units) // 2 :]


def _map_reduce(passages: list[Citation], query_terms: set[str], budget: int, cost: Cost) -> list[Citation]:
    """Rate each passage's sentences by themselves, then take the best of all that say something new."""
    split = list(map(_units, passages))
    rated = []
    for at, units in enumerate(split):
        for n, unit in enumerate(units):
            bonus = 2 * len(query_terms.intersection(terms(unit))) / (len(query_terms) + 1) * (len(units) > 1)
            rated.append(((1 + bonus) / (at + 2), at, n))
    chosen: dict[int, list[int]] = {}
    spent, said = Counter[int](), set[str]()
    for _, at, n in sorted(rated, key=lambda rating: (-rating[0], rating[1:]))[:400]:
        if split[at][n] in said:
            continue
        price = cost(_with_only(passages[at], split[at], [*chosen.get(at, ()), n]))
        if spent.total() - spent[at] + price <= budget:
            chosen.setdefault(at, []).append(n)
            spent[at] = price
            said.add(split[at][n])
    return [_with_only(passages[at], split[at], chosen[at]) for at in sorted(chosen)] if 0 in chosen else passages


def _truncate(passages: list[Citation], _: set[str], budget: int, cost: Cost) -> list[Citation]:
    kept = []
    for passage in passages:
        while cost(passage) > budget and len(passage.text) > _LEAST_CUT:
            length = int(len(passage.text) * min(0.9, budget / cost(passage)))
            passage = replace(passage, text=passage.text[:length] + "…")
        if cost(passage) > budget:
            break
        kept.append(passage)
        budget -= cost(passage)
    return kept


_METHODS = {
    "extract": _per_passage(_matching),
    "summarise": _per_passage(_central),
    "map_reduce": _map_reduce,
    "truncate": _truncate,
}
