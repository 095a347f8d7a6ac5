import pytest

from mnemobus.actors.skills.planning.clarifications import first_question, which_skill
from mnemobus.schemas.plans import PlannedStep
from tests.actors.skills.signatures import LOAD, MAIL, SKILLS


def question(request, files=None, **arguments_by_skill):
    steps = [PlannedStep(skill=name, arguments=arguments, score=1) for name, arguments in arguments_by_skill.items()]
    return first_question(request, steps, SKILLS, files or {})


@pytest.mark.parametrize(("text", "wanted"), [("mail it", "an email address"), ("发邮件", "邮箱地址")])
def test_what_a_later_step_lacks_is_asked_for_in_the_requests_language(text, wanted):
    asked = question(text, load={"path": "a.csv"}, mail={})

    assert (asked.step, asked.parameter, wanted in asked.text) == (1, "to", True)


def test_an_earlier_steps_output_needs_no_question():
    assert question("mail it", load={"path": "a.csv"}, mail={"to": {"$output_of": 1}}) is None


def test_a_value_that_does_not_fit_is_asked_for_again():
    assert "does not fit" in question("mail it", mail={"to": "the boss"}).text


def test_several_files_are_offered_by_number():
    assert question("load it", {(0, "path"): ["a.csv", "b.csv"]}, load={}).text.endswith(
        "Which one?\n1. a.csv\n2. b.csv"
    )


def test_a_tie_offers_both_skills():
    assert which_skill("处理一下", [LOAD, MAIL]).choices == ("load", "mail")
