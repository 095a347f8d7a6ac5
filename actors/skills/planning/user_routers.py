"""Each user's router, fitted on the skills' examples and on that user's lessons."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import anyio

from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.store.embedder_client import Embedded, EmbeddingClient
from mnemobus.actors.lib.store.example_vectors import ExampleVectors
from mnemobus.actors.skills import sql
from mnemobus.actors.skills.planning.selection import SkillSelector
from mnemobus.actors.skills.routing.examples import Chain, examples_of, key_of
from mnemobus.actors.skills.routing.router import Router, Scores, Wording
from mnemobus.schemas.skills import SkillInfo

_KEPT_ROUTERS = 4
_KEPT_USERS = 256


@dataclass(frozen=True)
class _Fitted:
    selector: SkillSelector
    skills: Mapping[str, SkillInfo]
    lessons: Mapping[str, Chain]
    model: str | None


class UserRouters:
    def __init__(self, db: Database, embedder: EmbeddingClient, threshold: float) -> None:
        self._db = db
        self._embedder = embedder
        self._vectors = ExampleVectors(db, embedder)
        self._threshold = threshold
        self._lessons: dict[str, dict[str, tuple[str, Chain]]] = {}
        self._stamps: dict[str, object] = {}
        self._fitted: OrderedDict[str | None, _Fitted] = OrderedDict()
        """Users who have taught nothing share the one under None."""
        self._fitting = anyio.Lock()
        self._teaching = anyio.Lock(fast_acquire=True)

    async def teach(self, user: str, lesson: sql.LessonEntry) -> bool:
        """Return whether it was news. A later lesson for a text overrules an earlier one."""
        async with self._teaching:
            known = await self._lessons_of(user)
            is_known = known.get(key_of(lesson.text), ("", None))[1] == lesson.steps
            if is_known or not await sql.keep(self._db, user, [lesson]):
                return False
            known[key_of(lesson.text)] = lesson.text, lesson.steps
            self._fitted.pop(user, None)
            return True

    async def reload(self, user: str) -> None:
        """Call it after lessons were erased or imported."""
        async with self._teaching:
            self._lessons.pop(user, None)
            self._fitted.pop(user, None)

    async def scores(
        self, user: str, skills: Mapping[str, SkillInfo], texts: Sequence[str]
    ) -> tuple[SkillSelector, dict[str, Scores], bool]:
        """Return the user's selector, each text's scores, and whether meaning counted as well as words."""
        latest, wordings = self._fitted.get(user) or self._fitted.get(None), list[Wording]()

        async def match_words() -> None:
            wordings.extend(map(latest.selector.router.wording, texts) if latest else ())

        # The words are matched while the embedder works, by the router that will nearly always be the one.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(match_words)
            embedded = await self._embedder.layers(texts, urgent=True)
        fitted = await self._router(user, skills, embedded)
        router = fitted.selector.router
        wordings = wordings if fitted is latest else list(map(router.wording, texts))
        vectors = list(embedded.vectors) if embedded and fitted.model else [None] * len(texts)
        scored = dict(zip(texts, map(router.score, wordings, vectors), strict=True))
        return fitted.selector, scored, fitted.model is not None

    async def _lessons_of(self, user: str) -> dict[str, tuple[str, Chain]]:
        if self._db.is_shared and (stamp := await sql.lessons_stamp(self._db, user)) != self._stamps.get(user):
            self._lessons.pop(user, None)
            self._stamps[user] = stamp
        if user not in self._lessons:
            if len(self._lessons) >= _KEPT_USERS:
                del self._lessons[next(iter(self._lessons))]
            lessons = await sql.lessons(self._db, user)
            self._lessons[user] = {key_of(lesson.text): (lesson.text, lesson.steps) for lesson in lessons}
        return self._lessons[user]

    async def _router(self, user: str, skills: Mapping[str, SkillInfo], like: Embedded | None) -> _Fitted:
        async with self._teaching:
            lessons = dict((await self._lessons_of(user)).values())
        promoted = {text: (name,) for name, info in skills.items() if info.steps for text in info.examples}
        lessons = promoted | lessons
        key = user if lessons or any(info.steps for info in skills.values()) else None
        wanted = (skills, lessons, like.model if like else None)

        def kept() -> _Fitted | None:
            fitted = self._fitted.get(key)
            return fitted if fitted and (fitted.skills, fitted.lessons, fitted.model) == wanted else None

        if (fitted := kept()) is None:
            async with self._fitting:
                fitted = kept() or await self._fit(skills, lessons, like)
                self._fitted[key] = fitted
        self._fitted.move_to_end(key)
        while len(self._fitted) > _KEPT_ROUTERS:
            self._fitted.popitem(last=False)
        return fitted

    async def _fit(
        self, skills: Mapping[str, SkillInfo], lessons: Mapping[str, Chain], like: Embedded | None
    ) -> _Fitted:
        examples = await anyio.to_thread.run_sync(examples_of, list(skills.values()), lessons)
        texts = [(example.text, example.is_shipped) for example in examples]
        vectors = await self._vectors.of(texts, like) if like else None
        router = await anyio.to_thread.run_sync(Router, list(skills), examples, vectors)
        model = like.model if like and vectors is not None else None
        return _Fitted(SkillSelector(router, skills, self._threshold), skills, lessons, model)
