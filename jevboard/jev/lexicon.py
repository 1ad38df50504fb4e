"""What the demo model knows of English: word stems, negation, and a few groups of related words."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_GROUPS = {
    "money": "bill billing invoice charge payment pay paid refund receipt card tax vat overcharge bank credit debit "
    "statement fee renewal money owe reimburse",
    "fault": "bug error crash outage broken fail failure freeze frozen timeout blank glitch tech technical sync slow "
    "load stuck api webhook 500 spinner corrupt",
    "buying": "sales buy purchase price pricing quote demo trial discount plan upgrade enterprise evaluate compare "
    "procurement reseller cost offer",
    "access": "account login password sign locked reset profile permission admin owner ownership invite username "
    "authenticator verification access role",
    "delivery": "shipping ship delivery deliver parcel package courier tracking arrive dispatch",
    "spam": "spam prize winner won claim lottery jackpot voucher unsubscribe promotion",
    "haste": "urgent urgency asap immediately emergency deadline critical today tonight hour minute blocked blocking "
    "quickly now priority hurry rush",
    "patience": "whenever eventually someday convenient curious leisure sometime wait",
    "displeasure": "negative angry anger annoyed unhappy upset furious frustrated frustrating disappointed "
    "disappointing unacceptable terrible awful ridiculous worst useless poor bad tired fed mess complaint rude hate",
    "pleasure": "positive happy pleased glad love great excellent wonderful fantastic brilliant delighted enjoy "
    "impressed helpful grateful appreciate satisfied good best lovely",
}
_OPPOSED = [("haste", "patience"), ("displeasure", "pleasure")]
_NEGATIONS = {"no", "not", "never", "nothing", "hardly", "without", "isn't", "wasn't", "aren't", "don't"}
_NEGATION_REACH = 3  # words
_COMMON = (
    "a about after all also an and any are as at be been before but by can could customer did do does for from had has "
    "have how i if in is issue it its me message my need of on one or our overall please problem question should so "
    "someone team text than that the their them there they this ticket to up us was we were what when which who will "
    "with would you your"
)
_STOP_WORDS = set(_COMMON.split()) | _NEGATIONS
_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?|[.,;:!?\n]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ly|es|(?<!s)s|e)$")


@lru_cache(2**14)
def stem(word: str) -> str:
    return _ENDING.sub("", word)


# A concept starts with "#", which no stem can.
_CONCEPT_OF = {stem(word): f"#{name}" for name, group in _GROUPS.items() for word in group.split()}
OPPOSITE = {f"#{one}": f"#{other}" for pair in _OPPOSED for one, other in (pair, pair[::-1])}


def words_in(text: str) -> list[str]:
    """Split text into lower-case words, and the marks that end a clause."""
    return _WORD.findall(text.casefold().replace("’", "'"))


def features(words: Iterable[str]) -> Counter[str]:
    """Count each stem and each concept. A negated word counts as its opposite, where it has one."""
    found: Counter[str] = Counter()
    negated = 0
    for word in words:
        if not word[0].isalnum():
            negated = 0
            continue
        concept = _CONCEPT_OF.get(stem(word))
        if negated and concept in OPPOSITE:
            found[OPPOSITE[concept]] += 1
        elif word not in _STOP_WORDS:
            found[stem(word)] += 1
            if concept:
                found[concept] += 1
        negated = _NEGATION_REACH if word in _NEGATIONS else max(negated - 1, 0)
    return found
