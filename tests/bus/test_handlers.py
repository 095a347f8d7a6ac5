import pytest

from mnemobus.bus import Actor, ConfigError, on
from mnemobus.bus.handlers import handlers_of
from mnemobus.bus.program import load_plugin
from mnemobus.schemas import RawEvent
from mnemobus.schemas.base import snake_case
from tests.support.events import Collector, Noted

HEADER = "from mnemobus.bus import Actor, on\nfrom mnemobus.schemas import *\n"


@pytest.mark.parametrize(
    ("name", "topic"),
    [("UserMessage", "user_message"), ("HTTPRequestSent", "http_request_sent"), ("V2Done", "v2_done")],
)
def test_a_topic_is_the_class_name_in_snake_case(name, topic):
    assert snake_case(name) == topic


def actor(*lines):
    return "class A(Actor):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (actor("@on", "def f(self, e: UserMessage): ..."), "A.f is marked @on but is not async"),
        (actor("@on", "async def f(self): ..."), "must take `self` and one event"),
        (actor("@on", "async def f(self, user_message): ..."), "must annotate.*Did you mean 'UserMessage'"),
        (actor("@on", "async def f(self, e: Event): ..."), "must annotate"),
        (actor("@on", "async def f(self, e: 'UserMesage'): ..."), "Did you mean 'UserMessage'"),
        (actor("@on", "async def f(self, e: AgentRepy): ..."), "line 5.*Did you mean 'AgentReply'"),
        ("from mnemobus.schemas import UserMesage", "Did you mean 'UserMessage'"),
        (actor("@on", "async def f(self, e: Forget) -> None: ..."), "asks for a reply"),
        (actor("@on('user message')", "async def f(self, e): ..."), "not a topic pattern"),
        (actor("@on('user_*')", "async def f(self, e: UserMessage): ..."), "gets a RawEvent"),
        (
            actor("@on", "async def f(self, e: Forget): ...", "@on", "async def g(self, e: Forget): ..."),
            "A.f and A.g both handle forget",
        ),
        (
            "class Paid(Event):\n    order_by = 'acount'\n    account: str\n"
            + actor("@on", "async def f(self, e: Paid): ..."),
            "Did you mean 'account'",
        ),
        (
            "class Decision(Event): ...\n" + actor("@on", "async def f(self, e: Decision): ..."),
            "topic of a built-in event",
        ),
        ("x = 1", "defines no subclass of Actor"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_bad_plugin_fails_on_loading_with_the_cause(tmp_path, source, message):
    path = tmp_path / "plugin_under_test.py"
    path.write_text(HEADER + source)

    with pytest.raises(ConfigError, match=message):
        load_plugin(path)


def test_an_overriding_method_stays_a_handler():
    class Quiet(Collector):
        async def collect(self, event: Noted) -> None: ...

    assert [(handler.label, handler.message_type) for handler in handlers_of(Quiet)] == [("Quiet.collect", Noted)]


async def test_a_mistyped_topic_fails_at_start_up_with_the_nearest_name(bus):
    class Typo(Actor):
        @on("user_mesage")
        async def hear(self, event: RawEvent) -> None: ...

    with pytest.raises(ConfigError, match=r"matches no known topic\. Did you mean 'user_message'"):
        async with bus.running(Typo()):
            pass


async def test_an_actor_that_forgot_the_decorator_is_told(bus):
    class Deaf(Actor):
        async def hear(self, event: Noted) -> None: ...

    with pytest.raises(ConfigError, match="Deaf has no handlers"):
        async with bus.running(Deaf()):
            pass
