"""Parsing a config file, JSON or YAML 1.2, into plain values."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.scanner import Scanner

from jevboard.errors import InputError, Problem
from jevboard.formats.json_values import DECODER, TOO_DEEP, explain
from jevboard.formats.limits import MAX_CONFIG_BYTES, MAX_CONFIG_VALUES, MAX_NESTING, MAX_YAML_TOKENS
from jevboard.formats.problems import Findings, quoted
from jevboard.formats.text import encoding_of, open_text

_TAG = "tag:yaml.org,2002:"
# Directly under these keys a scalar is a name or a sentence, so `01` and `1.10` stay as typed.
_WORDED = ("options", "levels", "criteria", "instructions", "model")
_COMMENT = re.compile(r"(?: *:)?[ \t]+(#[^\r\n]*)")
# No sentence goes under these keys, so a comment after one was meant as a comment.
_CODED = ("kind", "type")
_YAML_SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r":\xa0|^ *\xa0": "Replace the no-break spaces with ordinary ones.",
    r"^\s*(//|```)": "Remove the lines that start with // or ```.",
    r":\s+\*[ /]": "Put a schedule that starts with * in quotes.",
}

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value


@dataclass(frozen=True)
class Dialect:
    """What differs between the kinds of YAML file. The defaults are those of a config of questions.

    `is_worded` takes a place and whether a scalar is there. `has_sentences` says where a # may be meant as text.
    """

    is_worded: Callable[[Place, bool], bool] = lambda place, _: place[-1] in _WORDED and len(place) <= 3
    has_sentences: Callable[[Place], bool] = lambda _: True
    most_tokens: int = MAX_YAML_TOKENS
    if_too_long: str = "Write this as JSON."


def load_document(data: bytes, findings: Findings) -> Any:
    """Parse a config into plain values. `findings` is warned of text that a comment may have cut short."""
    text = config_text(data)
    return _load_json(text) if is_json(text) else load_yaml(text, findings, Dialect())[0]


def config_text(data: bytes, most_bytes: int = MAX_CONFIG_BYTES) -> str:
    if len(data) > most_bytes:
        raise InputError(f"The file is larger than {most_bytes // 2**20} MiB. Is it the one with the rows?")
    file = io.BytesIO(data)
    with open_text(file, encoding_of(file)) as stream:
        return stream.read()


def is_json(text: str) -> bool:
    """Tell whether a config is meant as JSON. Any other is read as YAML."""
    return bool(re.match(r'\s*\{\s*["/]', text))


def _unreadable(line: int | None, message: str) -> InputError:
    return InputError("This cannot be read as JSON or YAML.", [Problem(line, message)])


def _load_json(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise _unreadable(getattr(error, "lineno", None), explain(error)) from None


def load_yaml(text: str, findings: Findings, dialect: Dialect) -> tuple[Any, dict[Place, int]]:
    """Parse YAML into plain values, and give the line of each key and each item of a list."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = partial(_LimitedScanner, dialect)
    expander = _Expander(yaml, text, findings, dialect)
    try:
        root = yaml.compose(text)
        return None if root is None else expander.value(root, ()), expander.lines
    except InputError:
        raise
    except RecursionError:
        raise _unreadable(None, f"The YAML {TOO_DEEP}.") from None
    except (YAMLError, ValueError, KeyError, AssertionError) as error:  # ruamel asserts on an unknown %YAML version
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        hints = "".join(f" {hint}" for pattern, hint in _YAML_SLIPS.items() if re.search(pattern, text, re.MULTILINE))
        raise _unreadable(mark.line + 1 if mark else None, f"Not valid JSON or YAML: {reason}.{hints}") from None


class _LimitedScanner(Scanner):
    """Applies the limits while it scans, since scanning is slow, and slower with each open bracket."""

    def __init__(self, dialect: Dialect, loader: YAML) -> None:
        self._dialect, self._fetched = dialect, 0
        super().__init__(loader)

    def fetch_more_tokens(self) -> Any:
        self._fetched += 1
        if self.flow_level > MAX_NESTING:
            raise _unreadable(self.reader.line + 1, f"The YAML {TOO_DEEP}.")
        if self._fetched > (most := self._dialect.most_tokens):
            raise _unreadable(None, f"YAML may have {most:,} keys, values and signs. {self._dialect.if_too_long}")
        return super().fetch_more_tokens()


class _Expander:
    """Builds values from YAML nodes. Keys stay as typed, and aliases count for all that they repeat."""

    def __init__(self, yaml: YAML, text: str, findings: Findings, dialect: Dialect) -> None:
        self._yaml, self._text, self._findings, self._dialect = yaml, text, findings, dialect
        self.lines: dict[Place, int] = {}
        self._values = 0
        self._chars = 0

    def value(self, node: Node, place: Place, worded: bool = False, key: Node | None = None) -> Any:
        line = node.start_mark.line + 1
        self._values += 1
        self._chars += len(node.value)
        if self._values > MAX_CONFIG_VALUES or self._chars > 4 * MAX_CONFIG_BYTES:
            raise _unreadable(line, "The YAML is too large once its aliases are written out.")
        if len(place) > MAX_NESTING:
            raise _unreadable(line, f"The YAML {TOO_DEEP}.")
        if isinstance(node, MappingNode):
            return self._mapping(node, place, worded)
        if isinstance(node, SequenceNode):
            items = {(*place, index): item for index, item in enumerate(node.value)}
            self.lines |= {inner: item.start_mark.line + 1 for inner, item in items.items()}
            return [self.value(item, inner, worded and isinstance(item, ScalarNode)) for inner, item in items.items()]
        tag, is_plain = str(node.tag).removeprefix(_TAG), isinstance(node, ScalarNode) and not node.style
        is_coded = (key and key.value in _CODED) or not self._dialect.has_sentences(place)
        if is_plain and (worded or tag in ("str", "null")) and not is_coded:
            self._warn_if_cut(node.value, (node if node.value else key or node).end_mark)
        if tag == "null" or (tag in ("bool", "int", "float") and not worded):
            return self._yaml.constructor.construct_object(node)
        if tag == "float" and node.value.lower().endswith((".nan", ".inf")):
            raise _unreadable(line, f"{node.value} is NaN or Infinity, which JSON does not allow.")
        return str(node.value)

    def _warn_if_cut(self, kept: str, end: Any) -> None:
        if comment := _COMMENT.match(self._text, end.index):
            self._findings.warn(
                f"On line {end.line + 1}, YAML takes {quoted(comment[1])} for a comment, which leaves "
                f"{quoted(kept) if kept else 'nothing'}. To keep it, put the whole text in quotes."
            )

    def _mapping(self, node: MappingNode, place: Place, worded: bool) -> dict[str, Any]:
        result: dict[str, Any] = {}
        written = set()
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise _unreadable(line, "A key must be plain text. Put it in quotes.")
            if key.value in written:
                raise _unreadable(line, f"The key {quoted(key.value)} appears twice. Keep one.")
            written.add(key.value)
            self._chars += len(key.value)
            if str(key.tag) != _TAG + "merge":
                inner, is_scalar = (*place, str(key.value)), isinstance(item, ScalarNode)
                is_worded = (worded and is_scalar) or self._dialect.is_worded(inner, is_scalar)
                self.lines[inner] = line
                result[str(key.value)] = self.value(item, inner, is_worded, key)
                continue
            for source in item.value if isinstance(item, SequenceNode) else [item]:
                if not isinstance(source, MappingNode):
                    raise _unreadable(line, "<< merges maps only.")
                for name, merged in self.value(source, place, worded).items():
                    result.setdefault(name, merged)
        return result
