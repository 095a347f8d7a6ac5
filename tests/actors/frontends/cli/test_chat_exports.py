import json

import pytest

from mnemobus.actors.frontends.cli.importers.past_messages import read_past_messages


def texts(tmp_path, conversation):
    (tmp_path / "conversations.json").write_text(json.dumps([conversation]))
    return [message.text for message in read_past_messages(str(tmp_path / "conversations.json"))]


def chatgpt(*said):
    mapping = {
        str(place): {"parent": str(place - 1), "message": {"author": {"role": "user"}, "content": {"parts": [text]}}}
        for place, text in enumerate(said)
    }
    return {"id": "c", "mapping": mapping, "current_node": str(len(said) - 1)}


@pytest.mark.parametrize(
    ("exported", "kept"),
    [
        ("It is 24.5 km long. \ue200cite\ue202turn0search3\ue201", "It is 24.5 km long."),
        ("It opened in 2000【4:0†source】.", "It opened in 2000."),
        ('It starts in \ue200entity\ue202["town","Aurland",0]\ue201.', "It starts in Aurland."),
        ("【注意】隧道很长", "【注意】隧道很长"),
    ],
)
def test_chatgpts_markers_are_left_out(tmp_path, exported, kept):
    assert texts(tmp_path, chatgpt(exported)) == [kept]


def test_half_a_character_costs_only_itself(tmp_path):
    found = texts(tmp_path, chatgpt("The code is 5512\ud83d", "😀 and \\ud83d stay"))

    assert found == ["The code is 5512", "😀 and \\ud83d stay"]


def test_claudes_pasted_text_is_kept_and_its_abandoned_branch_is_not(tmp_path):
    def message(uuid, parent, text, **more):
        return {"uuid": uuid, "parent_message_uuid": parent, "sender": "human", "text": text, **more}

    messages = [
        message("a", "none", "Read this.", attachments=[{"extracted_content": "It leaves from pier 14."}]),
        message("b", "a", "Book Bergen."),
        message("c", "a", "Book Stavanger."),
    ]

    assert texts(tmp_path, {"uuid": "c", "chat_messages": messages}) == [
        "Read this.",
        "It leaves from pier 14.",
        "Book Stavanger.",
    ]
