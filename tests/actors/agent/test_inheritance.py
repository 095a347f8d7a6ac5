import pytest

from mnemobus.actors.agent.inheritance import inherit, narrow_rights, shares_conversation
from mnemobus.bus import InputError
from mnemobus.schemas import Inheritance, Isolation, ToolResult
from mnemobus.schemas.settings import PrivacySettings
from tests.actors.agent.contexts import context_of


def test_a_child_gets_the_tighter_of_two_limits():
    rights = narrow_rights(
        Isolation(max_tokens=10, denied_tools=("a",)), Isolation(max_tokens=99, max_files=2, denied_tools=("b",))
    )

    assert (rights.max_tokens, rights.max_files, rights.denied_tools) == (10, 2, ("a", "b"))


def test_a_child_cannot_be_given_a_folder_outside_its_parents(project):
    with pytest.raises(InputError, match="is outside"):
        narrow_rights(Isolation(root=str(project)), Isolation(root=".."))


@pytest.mark.parametrize(
    ("relevant", "task"), [("Billing runs on Postgres.", "migrate billing"), ("账单用的是旧数据库", "迁移账单")]
)
def test_a_selective_child_gets_the_relevant_messages_with_the_last_two(relevant, task):
    seen, _ = inherit(context_of(relevant, "Lunch was good.", "ok", "thanks"), Inheritance(), task, PrivacySettings())

    assert [record.id for record in seen.history] == ["m0", "m2", "m3"]


def test_the_result_of_reading_a_secret_file_is_withheld():
    parent = context_of(tool_results=(ToolResult(id="t", tool="file-read", input={"path": "app/.env"}, content="A=1"),))
    seen, withheld = inherit(parent, Inheritance(mode="full"), "", PrivacySettings())

    assert (seen.tool_results, [item.name for item in withheld]) == ((), ["file-read"])


def test_a_child_that_is_denied_any_of_the_conversation_is_denied_memory():
    assert [
        shares_conversation(how)
        for how in (Inheritance(mode="full"), Inheritance(mode="full", max_messages=3), Inheritance())
    ] == [True, False, False]
