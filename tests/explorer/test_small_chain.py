"""The editor's numbers, and Learn's questions on its chain."""

import pytest

CHAIN = {"weights": ["29", "1"], "proposal": [["1/2", "1/2"], ["1", "0"]]}
"""A step from A to B is accepted with chance 2/29."""


@pytest.mark.parametrize("text", ["0.3", "0,3", ",3", "30%", "30 %", "3 / 10", " 1,5/5 ", "0,300", "3\u00a0/ 10"])
def test_a_number_may_be_written_in_any_usual_way(ask, text):
    chain = ask("chain", **CHAIN | {"proposal": [[text, "0.7"], ["0.03", "0.7"]]})
    assert chain["proposal"][0][0]["text"] == "3/10"
    assert chain["sums"] == ["30", "1", "0.73"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("-1", "no sign"),
        ("1e999999999", "Write it"),
        ("1/0", "by zero"),
        ("1,000", "thousands"),
        ("0", "is 0"),
    ],
)
def test_each_entry_that_cannot_be_used_is_named(ask, text, message):
    first, second = ask("chain", weights=["1", text], proposal=[["1", "1"], ["0", "0"]])["faults"]
    assert (first["row"], first["columns"]) == (0, [1]) and message in first["message"]
    assert (second["row"], second["columns"]) == (2, [0, 1])


def marked(ask, number, *tries, **chain):
    key = ask("questions", turn=0, answers={}, **CHAIN | chain)["questions"][number]["key"]
    return ask("questions", turn=0, answers={key: tries}, **CHAIN | chain)["questions"][number]


@pytest.mark.parametrize(
    ("mark", "answers"),
    [
        ("right", ["2/29", "4 / 58", "0.069", "0,06897", "6.9%", "0.06896551724137931"]),
        ("wrong", ["1/15", "69/1000", "0.067", "0", "0.5"]),
        ("unread", ["0.07", "two"]),
    ],
)
def test_a_fraction_must_be_exact_and_a_decimal_right_to_its_digits(ask, mark, answers):
    assert [marked(ask, 1, answer)["mark"] for answer in answers] == [mark] * len(answers)


def test_the_first_wrong_answer_gets_a_hint_and_the_second_the_solution(ask):
    assert "2/29" not in str(marked(ask, 1, "1/15"))
    assert "The answer is 2/29" in marked(ask, 1, "1/15", "1/29")["words"]


@pytest.mark.parametrize(
    ("rule", "answers"),
    [
        ("metropolis", ["2", "2/29", "1/30", "28/29", "The current state, again", "Yes"]),
        ("barker", ["2", "2/31", "29/930", "30/31", "The current state, again", "Yes"]),
        ("omit", ["2", "1/29", "1/60", "57/58", "The current state, again", "No, since π is not stationary"]),
    ],
)
def test_the_questions_are_on_the_chain_that_is_given(ask, rule, answers):
    assert [marked(ask, k, answer, rule=rule)["mark"] for k, answer in enumerate(answers)] == ["right"] * 6


def test_an_answer_is_not_marked_against_another_chain(ask):
    key = marked(ask, 1, "2/29")["key"]
    for chain in (CHAIN | {"weights": ["28", "1"]}, CHAIN | {"proposal": [["1", "0"], ["0", "1"]]}):
        assert not any(each["mark"] for each in ask("questions", turn=0, answers={key: ["2/29"]}, **chain)["questions"])
