import subprocess
import sys

import pytest
from autogen_core.memory import MemoryContent
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import UserMessage
from langchain_tests.integration_tests import BaseStoreAsyncTests, BaseStoreSyncTests, RetrieversIntegrationTests
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import MockLLM

from mnemobus.actors.adapters import autogen, langchain, llamaindex
from mnemobus.actors.client import Client

FACTS = ("The staging database is Heron.", "用户喜欢深色主题", "Deploys happen on Fridays.", "The cat is called Miso.")


@pytest.fixture
def client(cli):
    with Client(cli.home, user=cli.user) as opened:
        yield opened


@pytest.fixture
def knowing(client):
    for fact in FACTS:
        client.remember(fact)
    return client


class TestLangChainRetriever(RetrieversIntegrationTests):
    retriever_constructor = langchain.MnemobusRetriever
    retriever_query_example = "Which database is staging?"
    retriever_constructor_params = None

    @pytest.fixture(autouse=True)
    def connect(self, knowing):
        self.retriever_constructor_params = {"client": knowing}


class Stores:
    @pytest.fixture
    def kv_store(self, client):
        return langchain.MnemobusKeyValueStore(client)

    @pytest.fixture
    def three_values(self):
        return "a Foo b", "a foo b", {"深色": [0, None]}


class TestLangChainStore(Stores, BaseStoreSyncTests):
    pass


class TestLangChainStoreAsync(Stores, BaseStoreAsyncTests):
    pass


def exercise(store):
    store.put(("users", "bo/1"), "a/b", {"text": "a Foo b", "stars": 1})
    created = store.get(("users", "bo/1"), "a/b").created_at
    store.put(("users", "bo/1"), "a/b", {"text": "a foo b", "stars": 1})
    store.put(("users", "bo"), "主题", {"text": "用户喜欢深色主题", "stars": 5, "tags": {"ui": True}})
    store.put(("users2",), "pet", {"text": "The cat is called Miso.", "stars": 3})
    store.put(("users2",), "k", {"text": "soon", "stars": 0})
    store.delete(("users2",), "k")
    searches = [
        store.search(("users",)),
        store.search((), filter={"stars": {"$gte": 3}}),
        store.search(("users", "bo"), filter={"tags": {"ui": True}}),
    ]
    return [
        store.get(("users", "bo/1"), "a/b").value,
        store.get(("users2",), "k"),
        [sorted((item.namespace, item.key) for item in found) for found in searches],
        [
            store.list_namespaces(**how)
            for how in ({}, {"max_depth": 1}, {"suffix": ("bo",)}, {"prefix": ("*", "bo"), "limit": 1})
        ],
    ], created


def test_the_langgraph_store_behaves_as_langgraphs_own_does(client):
    ours = langchain.MnemobusStore(client)
    (got, created), (expected, _) = exercise(ours), exercise(InMemoryStore())

    assert got == expected and ours.get(("users", "bo/1"), "a/b").created_at == created


def test_the_langgraph_store_searches_by_meaning(client):
    def look(state, runtime):
        return {"key": runtime.store.search(("users",), query="dark theme", limit=1)[0].key}

    exercise(ours := langchain.MnemobusStore(client))
    graph = StateGraph(dict).add_node(look).add_edge(START, "look").compile(store=ours)

    assert graph.invoke({}) == {"key": "主题"}


async def test_llamaindex_retrieves_from_both_stores(knowing, tmp_path):
    (tmp_path / "faq.md").write_text("Staging is rebuilt every night.")
    knowing.add_knowledge(tmp_path)
    nodes = await llamaindex.MnemobusRetriever(knowing, similarity_top_k=2).aretrieve("staging")

    assert [node.text for node in nodes] == [FACTS[0], "Staging is rebuilt every night."]


def chat(memory):
    """The mock model echoes its prompt."""
    return str(SimpleChatEngine.from_defaults(llm=MockLLM(), memory=memory).chat("Which database is staging?"))


async def test_llamaindex_memory_adds_facts_to_the_prompt(knowing):
    assert "Heron" in chat(llamaindex.MnemobusMemory.from_defaults(client=knowing, session="s"))


async def test_llamaindex_memory_keeps_a_chat_across_engines(knowing):
    chat(memory := llamaindex.MnemobusMemory.from_defaults(client=knowing, session="s"))
    memory.set(memory.get_all())
    again = llamaindex.MnemobusMemory(client=knowing, session="s")

    assert [message.role.value for message in again.get_all()] == ["user", "assistant"]


@pytest.fixture
async def autogen_memory(knowing):
    memory = autogen.MnemobusMemory(knowing)
    await memory.add(MemoryContent(content="The weather is wanted in metric units.", mime_type="text/plain"))
    return memory


async def test_autogen_memory_fills_a_context(autogen_memory):
    context = UnboundedChatCompletionContext()
    await context.add_message(UserMessage(content="Which units for the weather?", source="user"))
    await autogen_memory.update_context(context)

    assert "metric" in (await context.get_messages())[-1].content


async def test_autogen_memory_answers_a_query(autogen_memory):
    assert "metric" in (await autogen_memory.query("units")).results[0].content


async def test_autogen_memory_clears_only_its_own(autogen_memory, knowing):
    await autogen_memory.clear()

    assert sorted(hit.text for hit in knowing.recall("units")) == sorted(FACTS)


def test_a_missing_extra_names_its_install_command():
    hidden = "import sys; sys.modules['autogen_core'] = None; import mnemobus.actors.adapters.autogen"
    done = subprocess.run([sys.executable, "-c", hidden], capture_output=True, text=True)

    assert 'pip install ".[autogen]"' in done.stderr
