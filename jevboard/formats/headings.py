"""What a column's heading and cells suggest that it holds: the text, labels, an id, or where the row came from."""

import re
from collections.abc import Collection
from statistics import mean

from jevboard.formats.spelling import fold, trim, yes_no_word

STATE_NAMES = ("state", "text")
INPUT_NAMES = ("input", "inputs")  # the state, where no column has one of the other names
MESSAGE = "message"  # a name for the text that counts only where no other name does
LABELS_PREFIX, META_PREFIX = "labels.", "meta."
# Where Langfuse, Braintrust and others keep a row's right answers, and the rest of what is known about it.
EXPECTED_NAMES = frozenset({"expectedoutput", "expected_output", "expected output", "expected"})
LABEL_HOLDERS = EXPECTED_NAMES | {"gold", "ground_truth", "label", "annotation", "annotations"}
META_HOLDER = "metadata"

_TAGS = re.compile(r"(.*[ _.-])?(labels?|tags?|cats|categories|classes|topics|intents|components|component/s)")
_ID = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid)|#|no\.|index|idx|row|unnamed: 0)|.*[a-z](Id|ID)")
_ID_VALUE = re.compile(r"[a-z]{0,8}[ _#-]?[0-9]{3,}|[a-z]{1,8}[_#-][0-9]+|[0-9a-f-]{16,}")
_PREDICTED = re.compile(r"(.*[ _.-])?(output|pred|predicted|predictions?|suggestions?|model|llm|scores?)([ _.-].*)?")
_BOOKKEEPING = re.compile(
    r"(.*[ _-])?(date|time|timestamp|at|by|url|email|predictions?|suggestions?)|no|created|updated|source|via"
    r"|channel|lang|language|locale|country|region|split|notes?|comments?|author|annotator|labell?er|reviewer|customer"
    r"|origin|platform|state|(.*[ _-])?(phone|mobile|tier|plan|segment|company|account)|city|browser|device|os|version"
    # The same in German, French, Spanish, Portuguese, Italian, Dutch, Polish, Swedish, Russian, Japanese and Chinese.
    r"|(.*[ _-])?(nr\.?|nummer|datum|fecha|data)|quelle|herkunft|kanal|sprache|land|notiz(en)?|kommentar|bemerkung"
    r"|autor|bearbeiter|kunde|origine|provenance|canal|langue|pays|région|commentaires?|auteur|client|fuente|origen"
    r"|idioma|país|región|notas?|comentarios?|cliente|fonte|origem|canale|lingua|paese|bron|kanaal|taal|klant|źródło"
    r"|kanał|język|kraj|källa|språk|источник|канал|язык|страна|ソース|チャネル|言語|来源|渠道|语言"
)
# Values that say how or when a row arrived, in whatever language their column is named.
_ARRIVAL = re.compile(
    r"e?-?mail|courriel|correo|(live ?)?chat|(tele|télé)?(phone|fon|foon|fono)|teléfono|call|web(site|form)?|app|sms"
    r"|form(ular|ulaire)?|portal|api|twitter|facebook|whatsapp|slack|brief|letter|fax"
    r"|\S+@\S+|https?://\S+|\d{4}-\d\d-\d\d\S*|\d\d?[./]\d\d?[./]\d{4}"
)
_NOTES = re.compile(r"notes?|comments?|notiz(en)?|kommentar|bemerkung|commentaires?|notas?|comentarios?")
_STATUS = re.compile(r"new|open(ed)?|reopened|closed|pending|resolved|solved|done|merged|(in)?active|in progress")
_SHORT_CHARS = 30


def column_key(name: str) -> str:
    """Return the label or meta key that a column's cells are stored under."""
    return name.removeprefix(LABELS_PREFIX if name.startswith(LABELS_PREFIX) else META_PREFIX)


def is_named_like_tags(heading: str) -> bool:
    return _TAGS.fullmatch(fold(heading)) is not None


def is_named_like_answers(heading: str) -> bool:
    """Say whether a column is named for what a model answered."""
    return _PREDICTED.fullmatch(fold(heading)) is not None


def is_id(heading: str, values: Collection[str] = ()) -> bool:
    """Say whether a column is named as an identifier. A column of yes and no, such as `has_id`, is not one."""
    answers = bool(values) and all(yes_no_word(value) is not None for value in values)
    return not answers and _ID.fullmatch(trim(heading)) is not None


def holds_ids(values: Collection[str]) -> bool:
    """Say whether cells read like T-101 or a UUID, and no two are the same."""
    return len(set(values)) == len(values) > 1 and all(_ID_VALUE.fullmatch(fold(value)) for value in values)


def is_bookkeeping(heading: str, values: Collection[str] = ()) -> bool:
    """Say whether a column of this name, or with these values, tells where a row came from and is no label."""
    arrivals = bool(values) and all(_ARRIVAL.fullmatch(fold(value)) for value in values)
    return arrivals or is_id(heading, values) or _BOOKKEEPING.fullmatch(fold(heading)) is not None


def reads_like_text(heading: str, values: Collection[str]) -> bool:
    """Say whether a column may be what Jev is to read, and is not empty, numbers, a few short values or bookkeeping."""
    if not any(char.isalpha() for value in values for char in value) or holds_ids(values) or _repeats(values):
        return False
    is_prose = mean(len(value.split()) for value in values) >= 3
    return not is_bookkeeping(heading, values) or (is_prose and _NOTES.fullmatch(fold(heading)) is not None)


def _repeats(values: Collection[str]) -> bool:
    return 2 * len(set(values)) <= len(values) and max(map(len, values), default=0) <= _SHORT_CHARS


def holds_statuses(values: Collection[str]) -> bool:
    """Say whether cells hold a few short values, as a ticket's status does."""
    named = all(_STATUS.fullmatch(fold(value)) for value in values)
    return bool(values) and (named or _repeats(values)) and max(map(len, values)) <= _SHORT_CHARS


def holds_single_words(values: Collection[str]) -> bool:
    return all(len(value) <= _SHORT_CHARS and value.isascii() and len(value.split()) == 1 for value in values)
