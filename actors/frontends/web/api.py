"""The JSON API. Each endpoint is a typed function, from which its OpenAPI description is made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from msgspec import Meta, Struct
from msgspec.structs import asdict

from mnemobus.actors.client import AsyncClient
from mnemobus.actors.client.erasure import plan_erasure
from mnemobus.actors.client.explanation import details, headline
from mnemobus.bus import Bus, NotFoundError
from mnemobus.schemas import graph
from mnemobus.schemas.approvals import AnswerApproval, Approval, ListApprovals
from mnemobus.schemas.data import Selection
from mnemobus.schemas.knowledge import Document, ListKnowledge, Passage
from mnemobus.schemas.memory import Hit, ListRecords, Record
from mnemobus.schemas.operations import DeadLetter
from mnemobus.schemas.skills import SkillInfo
from mnemobus.schemas.thinking import Prompt

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])
Count = Annotated[int, Meta(ge=1, le=1000)]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    takes: type[Struct]
    """From the query string of a GET, and the body of a POST."""
    gives: Any
    handle: Callable[[Bus, Any], Awaitable[Any]]


ENDPOINTS: list[Endpoint] = []


def endpoint(method: Literal["GET", "POST"], path: str) -> Callable[[F], F]:
    def add(handle: F) -> F:
        _, takes, gives = get_type_hints(handle).values()
        ENDPOINTS.append(Endpoint(method, f"/api/{path}", handle.__doc__ or "", takes, gives, handle))
        return handle

    return add


class Given(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Search(Given):
    text: str
    k: Count = 10


class Fact(Given):
    text: str
    key: str | None = None
    replaces: str | None = None


class Forgetting(Given):
    ids: Annotated[tuple[str, ...], Meta(min_length=1)]
    dry_run: bool = False


class Message(Given):
    text: str
    session: str | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None


class Page(Given):
    limit: Count = 50
    before: str | None = None


class Named(Struct):
    id: str


class Hits(Struct):
    hits: tuple[Hit, ...]


class Records(Struct):
    records: tuple[Record, ...]


class Forgotten(Struct):
    count: int


class Passages(Struct):
    hits: tuple[Passage, ...]


class WordedNode(graph.Node, frozen=True, kw_only=True):
    headline: str
    details: tuple[str, ...]


class Worded(Struct):
    turn: str
    nodes: tuple[WordedNode, ...]


class ActorState(Struct):
    name: str
    running: bool
    lag: int


class Health(Struct):
    actors: tuple[ActorState, ...]
    dead_letters: tuple[DeadLetter, ...]


@endpoint("POST", "memory")
async def remember(bus: Bus, fact: Fact) -> Named:
    """Keep a fact, or correct a record."""
    return Named(await AsyncClient.over(bus).remember(fact.text, key=fact.key, replaces=fact.replaces))


@endpoint("GET", "memory")
async def list_records(bus: Bus, page: Page) -> Records:
    """List records, latest first."""
    return Records(await bus.ask(ListRecords(limit=page.limit, before=page.before)))


@endpoint("GET", "memory/search")
async def search_memory(bus: Bus, search: Search) -> Hits:
    """Search memory."""
    return Hits(await AsyncClient.over(bus).recall(search.text, k=search.k))


@endpoint("POST", "memory/forget")
async def forget(bus: Bus, asked: Forgetting) -> Forgotten:
    """Erase records for good, with all text derived from them."""
    if asked.dry_run:
        return Forgotten((await plan_erasure(bus, Selection(ids=asked.ids))).records.count)
    return Forgotten(await AsyncClient.over(bus).forget(*asked.ids))


@endpoint("GET", "knowledge/search")
async def search_knowledge(bus: Bus, search: Search) -> Passages:
    """Search documents and the other sources."""
    return Passages(await AsyncClient.over(bus).search_knowledge(search.text, k=search.k))


@endpoint("POST", "context")
async def build_context(bus: Bus, message: Message) -> Prompt:
    """Build the prompt that a model would get for a message."""
    client = AsyncClient.over(bus)
    return await client.build_context(message.text, session=message.session, max_tokens=message.max_tokens)


@endpoint("GET", "explain")
async def explain(bus: Bus, query: graph.ExplainTurn) -> Worded:
    """Explain a turn; by default the last."""
    found = await bus.ask(query)
    nodes = (WordedNode(**asdict(node), headline=headline(node), details=tuple(details(node))) for node in found.nodes)
    return Worded(found.turn, tuple(nodes))


@endpoint("GET", "actors")
async def health(bus: Bus, _: Given) -> Health:
    """List the actors with their lag, and this user's dead letters."""
    report = await bus.admin.report()
    actors = tuple(ActorState(actor.name, actor.pid is not None, actor.lag) for actor in report.subscribers)
    return Health(actors, tuple(letter for letter in await bus.admin.dead_letters() if letter.user == bus.user))


@endpoint("POST", "actors/retry")
async def retry(bus: Bus, letter: Named) -> list[str]:
    """Deliver a dead letter again, and list the actors that get it."""
    if all(dead.event_id != letter.id for dead in (await health(bus, Given())).dead_letters):
        raise NotFoundError(f"No dead letter of yours has the id {letter.id!r}. /api/actors lists them.")
    return await bus.admin.retry(letter.id)


async def _pass_on(bus: Bus, request: Any) -> Any:
    return await bus.ask(request)


ENDPOINTS += [
    Endpoint(method, f"/api/{path}", summary, takes, gives, _pass_on)
    for method, path, summary, takes, gives in (
        ("GET", "knowledge", "List indexed documents, by path.", ListKnowledge, list[Document]),
        ("GET", "prompt", "Rebuild what a model was sent.", graph.ShowPrompt, graph.SentPrompt),
        ("GET", "sessions", "List sessions, latest first.", graph.ListSessions, list[graph.SessionSummary]),
        ("GET", "turns", "List a session's turns, latest first.", graph.ListTurns, list[graph.TurnSummary]),
        ("GET", "uses", "List the turns that relied on a record or a file.", graph.FindUses, list[graph.TurnSummary]),
        ("GET", "failures", "List the most frequent failures.", graph.ListFailures, list[graph.FailurePattern]),
        ("GET", "patterns", "List recurring chains of calls.", graph.ListPatterns, graph.Patterns),
        ("POST", "patterns/promote", "Make a pattern a skill.", graph.PromotePattern, SkillInfo),
        ("GET", "stats", "Give the monitor's figures.", graph.ShowStats, graph.Stats),
        ("GET", "approvals", "List the steps that wait for a person.", ListApprovals, list[Approval]),
        ("POST", "approvals", "Approve or deny a step.", AnswerApproval, Approval),
    )
]
