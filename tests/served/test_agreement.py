"""The default scorer. The pairs are model-written and model-labelled."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apportion

agreement = apportion.build("scorer", "auto")

CONTRADICTIONS = [
    ("It is 14 days.", "It is 30 days."),
    ("It is 14 days.", "It is 14 weeks."),
    ("It is 14 days.", "It is not 14 days."),
    ("It is 14 days.", "I do not know."),
    ("It is fourteen days.", "It is forty days."),
    ("It costs $1,250.50 a year.", "It costs $1,250.05 a year."),
    ("It was -5 degrees.", "It was 5 degrees."),
    ("Use version 3.12.1 of it.", "Use version 3.12.2 of it."),
    ("About two million people live there.", "About two billion people live there."),
    ("Thanks for asking. Returns take 14 days.", "Thanks for asking. Returns take 30 days."),
    ("Ada founded it in Paris in 1990.", "Ada founded it in Paris in 1991."),
    ("The capital of France is Paris.", "The capital of France is Lyon."),
    ("The capital of France is Paris.", "Lyon is the capital of France."),
    ("Paris is the capital of France.", "Lyon is the capital of France."),
    ("Paris is the capital of France.", "The capital of France is Lyon."),
    ("Paris is the capital.", "The capital is Lyon."),
    ("Alice wrote the report in 1990.", "Bob wrote the report in 1990."),
    ("It was written by Mary Shelley.", "It was written by Percy Shelley."),
    ("the capital is paris", "the capital is lyon"),
    ("The answer is A.", "The answer is B."),
    ("Answer: A", "Answer: B"),
    ("The meeting is in May.", "The meeting is in June."),
    ("The drug is safe for children.", "The drug isn't safe for children."),
    ("The drug is not safe for children.", "The drug is safe for children."),
    ("You can return opened items.", "You cannot return opened items."),
    ("You can.", "You can't."),
    ("There is a fee.", "There is no fee."),
    ("Refunds are given.", "Refunds are never given."),
    ("Yes, the item qualifies.", "No, the item qualifies."),
    ("It is open on Monday but not on Sunday.", "It is open on Sunday but not on Monday."),
    ("Alice wrote it in 1990.", "In 1990, Bob wrote it."),
    ("Marie Curie won it in 1903.", "In 1903 it was won by Pierre Curie."),
    ("The fee is 5%.", "The fee is $5."),
    ("He finished first.", "He finished second."),
    ("The sentiment is positive.", "The sentiment is negative."),
    ("The drug is safe.", "The drug is unsafe."),
    ("法国的首都是巴黎。", "法国的首都是里昂。"),
    ("退货期限是14天。", "退货期限是30天。"),
    ("这个药是安全的。", "这个药不是安全的。"),
    ("Das Medikament ist sicher.", "Das Medikament ist nicht sicher."),
    ("Le produit est disponible.", "Le produit n'est pas disponible."),
    ("Столица Франции — Париж.", "Столица Франции — Лион."),
]
PARAPHRASES = [
    ("It is 14 days.", "14 days"),
    ("It is 14 days.", "You have fourteen days."),
    ("It is 14 days.", "The return window is 14 days."),
    ("It is 14 days.", "It is 14 days, not 30."),
    ("It is 14 days.", "No more than 14 days."),
    ("It is 14 days.", "It is 14 days [2]."),
    ("It costs 1,200 dollars.", "The cost is twelve hundred dollars."),
    ("It weighs 5kg.", "Its weight is 5.0 kg."),
    ("There are 21 rooms.", "It has twenty-one rooms."),
    ("Returns are accepted within 14 days.", "Customers can return items within 14 days."),
    ("The capital of France is Paris.", "Paris is France's capital."),
    ("The capital of France is Paris.", "the capital of france is paris"),
    ("Paris is the capital of France.", "Sure! The capital of France is **Paris**."),
    ("Paris", "It is Paris."),
    ("The fee is 5%.", "A 5 percent fee applies."),
    ("Returns take 14 days.", "At Acme it takes 14 days."),
    ("The drug is not safe for children.", "For children, the drug isn't safe."),
    ("No, you cannot return it.", "You can't return it."),
    ("Yes, it is covered.", "It is covered."),
    ("The mill closed after the flood.", "After the flood, the mill was shut."),
    ("法国的首都是巴黎。", "巴黎是法国的首都。"),
]


@pytest.mark.parametrize(("answer", "text"), CONTRADICTIONS)
def test_another_number_name_or_negation_earns_about_nothing(answer, text):
    assert agreement(text, answer) <= 0.03


@pytest.mark.parametrize(("answer", "text"), PARAPHRASES)
def test_a_paraphrase_earns(answer, text):
    assert agreement(text, answer) >= 0.5


def test_a_long_answer_loses_a_share_for_one_wrong_fact():
    answer = " ".join(f"The {n}th shelf holds dusty maps." for n in range(20, 60))
    assert 0.3 < agreement(answer.replace("33", "99"), answer) < 0.7


def test_a_document_that_misleads_gets_no_credit():
    def model(prompt):
        days = 14 if "policy" in prompt else 30 if "rumour" in prompt else None
        return f"It is {days} days." if days else "I do not know."

    policy, rumour = apportion.explain("policy rumour", {"backend": model}).values
    assert (policy, rumour) == pytest.approx((1, 0), abs=0.01)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ('find({"days":2.0,"city":"Z\\u00fcrich"})', 1),
        ('Let me look.\nfind({\n  "city": "Zürich",\n  "days": 2\n})\nclock()', 1),
        ('find({"city": "Zürich", "days": 3})', 0),
        ('find({"city": "Zürich"})', 0),
        ('search({"city": "Zürich", "days": 2})', 0),
        ("I would find the city Zürich for 2 days.", 0),
    ],
)
def test_a_tool_call_must_be_the_same_call(text, score):
    assert agreement(text, 'find({"city": "Zürich", "days": 2})') == score


WORDS = ["not", "No", "one", "hundred", "Paris", "14", "is", ",", ".", "but", "\n", "不"]
TEXTS = st.text() | st.lists(st.sampled_from(WORDS)).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TEXTS, TEXTS)
def test_it_is_a_share_that_the_answer_itself_gets_whole(text, answer):
    assert 0 <= agreement(text, answer) <= agreement(answer, answer) == 1


@pytest.mark.parametrize("loop", [".", "\n", "[", "!*"], ids=ascii)
def test_a_model_that_is_stuck_on_one_sign(loop):
    assert agreement('find({"city": ' + loop * 200_000 + "x", 'find({"city": "Paris"})') == 0
    assert agreement(loop * 200_000 + "x", "It is Paris.") == 0
