from typing import Any

from app.core.kit.inputs import Body, Name


class Relabel(Body):
    question: str
    label: str | bool | int | float | dict[str, Any] | list[Any]
    reason: Name
