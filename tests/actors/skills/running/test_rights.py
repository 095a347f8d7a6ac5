from datetime import date

import pytest

from mnemobus.actors.skills.running.rights import (
    Refused,
    approval_reason,
    check_grant,
    check_quota,
    check_types,
    inside,
    resolve_arguments,
    seal_of,
)
from mnemobus.bus import InputError
from mnemobus.schemas import Grant
from tests.actors.skills.signatures import MAIL, REPORT


@pytest.mark.parametrize("limits", [{"expires": 1.0}, {"denied": ("file-*",)}, {"also_allowed": (("git-*",),)}])
def test_any_one_limit_of_a_grant_refuses_a_call(limits):
    with pytest.raises(Refused):
        check_grant("file-read", Grant(root=None, **limits))


def test_only_a_new_file_counts_against_the_quota():
    grant = Grant(root=None, max_files=1)
    check_quota(grant, [["a"]], ["a"])
    with pytest.raises(Refused, match="quota_files"):
        check_quota(grant, [["a"]], ["b"])


@pytest.mark.parametrize(
    ("arguments", "cause"), [({}, "needs to"), ({"too": "a"}, "Did you mean 'to'"), ({"to": 3}, "does not fit")]
)
def test_arguments_that_do_not_fit_are_explained(arguments, cause):
    with pytest.raises(InputError, match=cause):
        check_types(MAIL, arguments)


def test_a_sibling_folder_with_the_same_prefix_is_outside(project):
    with pytest.raises(Refused, match="outside the project"):
        inside(f"{project}-2/a.txt", str(project), None)


def test_a_new_file_gets_a_name_that_is_free(project):
    (project / "report.pdf").touch()
    arguments = resolve_arguments(
        REPORT, {"format": "pdf"}, str(project), None, date(2026, 5, 13), {str(project / "report-2.pdf")}
    )

    assert arguments["output"] == str(project / "report-3.pdf")


@pytest.mark.parametrize(
    ("path", "asks"), [("报表.pdf", False), (".GIT/hooks/pre-commit", True), ("skills/a.py", True)]
)
def test_writing_code_that_would_run_unasked_needs_approval_even_in_auto_mode(project, path, asks):
    why = approval_reason(
        REPORT, {"output": str(project / path)}, Grant(root=str(project), mode="auto"), (), [str(project / "skills")]
    )

    assert (why is not None) is asks


def test_a_seal_binds_one_call_in_one_turn():
    seal = seal_of("mail", {"a": 1, "b": 2}, "/p", "t")

    assert seal == seal_of("mail", {"b": 2, "a": 1}, "/p", "t")
    assert seal not in (seal_of("mail", {"a": 1, "b": 3}, "/p", "t"), seal_of("mail", {"a": 1, "b": 2}, "/p", "u"))
