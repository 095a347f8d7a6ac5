from tests.support import crashes


def test_a_turn_survives_a_kill_of_any_process_and_repeats_nothing():
    assert crashes.faults([("agent", "model 1"), ("agent", "tool 2"), ("skills", "tool 1"), ("broker", "tool 0")]) == []


def test_a_task_is_delegated_and_both_contexts_can_be_seen(cli, tmp_path):
    cli.cwd = tmp_path
    (tmp_path / "plan.md").write_text("Filler first.\nThe launch is on 14 March.\n")
    quoted = cli.json("ask", "--session", "s", "When is the launch in @plan.md?")
    assert "Filler first." in cli.json("agent", "context", "and then?", "--session", "s")["messages"][1]["content"]
    listed = cli.json("agent", "delegate", "list the files", "--session", "s", "--inherit", "full")
    denied = cli.json("agent", "delegate", "list the files", "--deny", "file-*", status=1)
    parent = next(
        each for each in cli.json("agent", "contexts")["contexts"] if each["session"] == "s" and not each["parent"]
    )
    child = next(each for each in cli.json("agent", "contexts")["contexts"] if each["parent"] == parent["id"])

    assert (quoted["citations"][0]["text"], listed["text"], denied["steps"][0]["status"]) == (
        "The launch is on 14 March.",
        "plan.md",
        "refused",
    )
    assert all(text in cli.run("agent", "show", child["id"]).stdout for text in ("(full)", "File: ", "Call: file-list"))
    assert "sub-agent (full): list the files" in cli.run("graph", "explain", listed["turn"]).stdout


def test_documents_are_added_searched_and_shown_in_a_prompt(cli, tmp_path):
    cli.cwd = tmp_path
    (tmp_path / "policy.md").write_text("Refunds are paid within nine days.")
    added = cli.run("knowledge", "add", ".")
    [hit] = cli.json("knowledge", "search", "退款要多久")["hits"]
    prompt = cli.json("agent", "context", "How long do refunds take?", "--max-tokens", 3000)

    assert ("1 added" in added.stdout, "1 of 1" in added.stderr, hit["lines"]) == (True, True, [1, 1])
    assert prompt["included"] == [hit["id"]] and prompt["budget"]["total"] == 3000 and prompt["used"]["knowledge"] > 0
    assert "LEFT OUT" in cli.run("agent", "context", "hello").stdout
    assert "Shorten it" in cli.json("agent", "context", "hello", "--max-tokens", 50, status=2)["error"]["message"]
    assert cli.json("knowledge", "remove", ".")["removed"] == 1 and cli.json("knowledge", "list")["documents"] == []
    assert "Check the path" in cli.json("knowledge", "add", "nowhere", status=2)["error"]["message"]
