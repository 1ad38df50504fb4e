"""Pages as tests match them."""

import re

_BLOCK = r"(?:div|p|h\d|li|td|th|dt|dd|button|option|label|summary)\b"


def tight(page):
    """Without the line breaks and indentation that the templates' formatter is free to move."""
    parts = re.split(r"(?s)(<pre\b.*?</pre>|<textarea\b.*?</textarea>)", page)
    parts[::2] = [
        re.sub(rf" (?=>|</{_BLOCK})|(<{_BLOCK}[^>]*>) ", r"\1", re.sub(r"[ \n]+", " ", part)) for part in parts[::2]
    ]
    return "".join(parts)
