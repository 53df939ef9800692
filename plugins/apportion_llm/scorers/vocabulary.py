"""The word lists behind `agreement`. They are English, but for the negations."""

import re


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = _listed("""
    a an the this that these those it its i me my we us our you your he him his she her they them
    their there here who whom whose which what when where why how am is are was were be been being
    do does did have has had will would shall should can could may might must of in on at to for
    from by as into about per than and or but with because so if then also too very just
    any some such each
    i'm i've i'll i'd we're we've we'll you're you've you'll they're they've it'll let
    well sure certainly okay ok oh please however therefore thus hence actually indeed overall
    according based unfortunately sorry usually typically generally currently
""")
"""Words that any reply may have, whatever it says."""

OPENERS = _listed("""
    yes all both most many much more few only every after before within without during over
    under until since although while once now today first next finally up around
    approximately roughly nearly answer note
""")
"""Other words that often have a capital only because they open a sentence."""

NEGATIONS = _listed("""
    no not never none nothing nobody nowhere neither nor cannot non
    nicht kein keine keinen keinem keiner nie nein pas jamais aucun aucune nunca ningún ninguna
    não niet geen inte ikke не нет ни لا ليس لم لن לא אין नहीं ไม่ không tidak değil 안 못
""")
NEGATING_PART = re.compile(r"n't$|^[不没沒无無未]|ない|なかっ|ません|않|없|아니|아닙")
"""Negations that are written as part of a word."""
NO_NEGATION = re.compile(r"\b(?:no|not) (?=(?:\w+ than|only|just|doubt)\b)", re.IGNORECASE)

CLAUSE_END = re.compile(
    r"[,;:](?!\d)|[()，；：、—]|\s-\s"
    r"|\b(?=(?:and|but|with|if|unless|because|although|though|while|which|so)\b)"
)

_UNITS = _listed("""
    second minute hour day week month year century mm cm km mile inch foot feet gram kg pound ounce
    ton litre liter ml mg gallon dollar euro cent yen percent celsius fahrenheit kb mb gb tb
""")

SIGNS = str.maketrans({"%": " percent ", "$": " dollar ", "€": " euro ", "£": " pound "})
ALTERNATIVES = (
    _UNITS,
    _listed("first second third fourth fifth sixth seventh eighth ninth tenth"),
    _listed("positive negative neutral"),
    _listed("true false"),
)
"""In each of these, one word in the place of another contradicts it."""
NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)
}
MULTIPLIERS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
