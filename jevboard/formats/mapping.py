"""The mapping: what a user says about a file's layout."""

import codecs
import io
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError, field_validator, model_serializer
from pydantic import SerializerFunctionWrapHandler as Serializer

from jevboard.errors import InputError, Problem
from jevboard.formats.json_values import DECODER, explain, flaw
from jevboard.formats.problems import in_a_mapping, listed, quoted, suggestion

Column = str | StrictInt
Values = dict[str, dict[str, Any]]  # for a question's id, the label that each cell stands for, or None
EmptyTags = Literal["no", "unlabeled"]  # what a row with no tag is for each tag

# How a mapping says what several messages ask for.
TO_NAME_THE_TEXT = in_a_mapping({"state": "COLUMN"})
TO_NAME_LABELS = in_a_mapping({"labels": {"QUESTION": "COLUMN"}})
TO_TRANSLATE_CELLS = in_a_mapping({"values": {"QUESTION": {"CELL": "LABEL"}}})
TO_CHOOSE_TAGS = in_a_mapping({"tags": {"COLUMN": ["TAG"]}}, {"tags": []})

_EXPECTED = {
    "state": "a list of columns",
    "labels": "a map from question id to column",
    "tags": 'a list of columns, or a map from column to the tags to take, such as {"topics": ["billing", "tech"]}',
    "empty_tags": '"no" or "unlabeled"',
    "meta": "a list of columns",
    "header": "a row number from 1, or null for none",
    "sheet": "a sheet's name, or its number from 1",
    "encoding": 'the name of a text encoding, such as "utf-8" or "cp1251"',
    "first_level": "0 or 1",
    "records": 'the dotted path of the rows in a JSON document, such as "data.items"',
    "values": 'a map from question id to a map from cell to label or null, such as {"team": {"0": "billing"}}',
    "key": "the column that identifies a row",
}


class Mapping(BaseModel):
    """Every part is optional. A column is given by its name, or by its number from 1."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    state: list[Column] | None = None
    labels: dict[str, Column] | None = None
    tags: dict[str, list[Annotated[str, Field(pattern=r"\S")]] | None] | None = None  # None takes all of a column's
    empty_tags: EmptyTags | None = None
    meta: list[Column] | None = None
    header: Annotated[StrictInt, Field(ge=1)] | None = None
    sheet: Column | None = None
    encoding: str | None = None
    first_level: Literal[0, 1] | None = None
    records: str | None = None
    values: Values | None = None
    key: Column | None = None

    @property
    def header_given(self) -> bool:
        """Say whether the mapping settles the header. `"header": null` does too: it says that there is none."""
        return "header" in self.model_fields_set

    @property
    def columns(self) -> list[Column]:
        """List the columns that are the state, a label or meta."""
        return [*(self.state or []), *(self.labels or {}).values(), *(self.meta or [])]

    @property
    def named(self) -> list[Column]:
        """List every column that the mapping mentions."""
        return [*self.columns, *(self.tags or ()), *([] if self.key is None else [self.key])]

    @field_validator("state", "meta", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int) else value

    @field_validator("tags", mode="before")
    @classmethod
    def _all_tags_of_each(cls, value: Any) -> Any:
        columns = value if isinstance(value, list) else [value]
        return dict.fromkeys(map(str, columns)) if all(type(one) in (str, int) for one in columns) else value

    @field_validator("values")
    @classmethod
    def _storable(cls, value: Values | None) -> Values | None:
        if found := flaw(value):
            raise ValueError(found)
        return value

    @field_validator("encoding")
    @classmethod
    def _text_encoding(cls, value: str | None) -> str | None:
        if not value:
            return None
        try:
            io.TextIOWrapper(io.BytesIO(), value)
        except LookupError as error:
            raise ValueError(value) from error
        return codecs.lookup(value).name

    @model_serializer(mode="wrap")
    def _only_what_is_said(self, serialize: Serializer) -> dict[str, Any]:
        # Writing out an absent header as null would turn the header into a row on the way back.
        fields = serialize(self).items()
        return {key: value for key, value in fields if value is not None or (key == "header" and self.header_given)}


def parse_mapping(text: str | None) -> Mapping:
    """Parse a mapping from its JSON. No text at all gives the empty mapping."""
    try:
        document = DECODER.decode(text) if text and text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"The mapping cannot be read. {explain(error)}") from None
    if not isinstance(document, dict):
        raise InputError('The mapping must be an object, such as {"state": ["text"], "labels": {"team": "category"}}.')
    wrong = [key for key in document if key not in _EXPECTED]
    try:
        mapping = Mapping.model_validate({key: value for key, value in document.items() if key in _EXPECTED})
    except ValidationError as error:
        wrong += dict.fromkeys(str(found["loc"][0]) for found in error.errors())
    if wrong:
        raise InputError("The mapping cannot be used.", [Problem(None, _wrong(key, document[key])) for key in wrong])
    return mapping


def _wrong(key: str, value: Any) -> str:
    if key in _EXPECTED:
        return f"{quoted(key)} must be {_EXPECTED[key]}, not {quoted(value)}."
    return f"{quoted(key)} is not a part of a mapping." + (suggestion(key, _EXPECTED) or f" Use {listed(_EXPECTED)}.")
