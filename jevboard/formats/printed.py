"""Lists and objects as Python or NumPy print them, which is how pandas saves them in a table."""

import ast
import json
import re
from typing import Any

_PRINTED_CHARS = 200_000  # parsing takes hundreds of bytes for each
# NumPy prints a list with no commas, and one inside another as `array([…], dtype=object)` or `list([…])`.
_TOKEN = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]})]|[0-9]\.?|None)(?P<gap>\s++(?![,:\]})]))?"""
    r"|(array|list)(?=\()|,\s*+dtype=\w+"
)


def printed_value(cell: str) -> Any:
    """Return the value as JSON would hold it. Raises ValueError if the cell holds none.

    >>> printed_value("{'tags': array(['a', 'b'], dtype=object)}"), printed_value("[ 3 12]")
    ({'tags': ['a', 'b']}, [3, 12])
    """

    def as_python(token: re.Match[str]) -> str:
        return token["item"] + "," * bool(token["gap"]) if token["item"] else ""

    if len(cell) > _PRINTED_CHARS:
        raise ValueError
    try:
        value = ast.literal_eval(_TOKEN.sub(as_python, cell))
        return json.loads(json.dumps(value))
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError from error
