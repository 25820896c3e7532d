"""An answer that must be JSON, and fit the user's schema."""

import json
import math
import re
from typing import Any, NoReturn

from jsonschema import SchemaError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from bosal.core.errors import UsageError
from bosal.core.messages import Json
from bosal.core.text import clean, one_line

_MOST_PROBLEMS = 5
_FENCE = re.compile(r"^```(?:json)?[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE | re.IGNORECASE)


class AnswerSchema:
    def __init__(self, schema: Json) -> None:
        """Raises UsageError."""
        if not isinstance(schema, dict):
            raise UsageError(f"The output schema must be a JSON Schema as a dict, and is a {type(schema).__name__}.")
        try:
            kind = validators.validator_for(schema if isinstance(schema.get("$schema"), str) else {})
        except ValueError as error:
            raise UsageError(f"The output schema is not valid at $.$schema: {error}") from error
        try:
            kind.check_schema(schema)
        except SchemaError as error:
            raise UsageError(f"The output schema is not valid at {error.json_path}: {error.message}") from error
        if not schema.keys() & kind.VALIDATORS.keys() and (unknown := [*filter(_is_unknown, map(str, schema))]):
            keys = ", ".join(unknown)
            raise UsageError(f"The output schema has no keyword like `type`, so any answer would fit. It has {keys}.")
        _check_references(schema)
        self.schema = schema
        self._validator = kind(schema, registry=Registry())  # An empty one, so that no `$ref` is fetched.
        compact = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        self.instruction = f"Your final message must be one JSON value and nothing else. It must fit: {compact}"

    def misfit(self, answer: str) -> str:
        """What to tell the model is wrong with it, if anything is."""
        try:
            self.read(answer)
        except ValueError as error:
            return str(error)
        return ""

    def read(self, answer: str) -> Any:
        """Raises ValueError, with what to tell the model."""
        fenced = _FENCE.findall(answer)
        try:
            value = json.loads(fenced[0] if len(fenced) == 1 else answer, parse_constant=_refuse, parse_float=_finite)
            value = json.loads(clean(json.dumps(value, ensure_ascii=False)))  # Half a surrogate pair cannot be printed.
            errors = list(self._validator.iter_errors(value))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"It is not one JSON value: {error}.") from error
        except Unresolvable as error:
            raise _not_in_it(error.ref) from error
        if errors:
            problems = (f"At {each.json_path}: {one_line(each.message, 300)}." for each in errors[:_MOST_PROBLEMS])
            raise ValueError(" ".join(problems))
        return value


def _is_unknown(key: str) -> bool:
    """As in an example of the answer, or a vendor's wrapper around a schema."""
    return not key.startswith("$") and key not in ("title", "description", "default", "examples", "definitions")


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _finite(digits: str) -> float:
    return number if math.isfinite(number := float(digits)) else _refuse(digits)


def _check_references(schema: Json) -> None:
    """Validation would find a broken one only after the turn has been paid for."""
    top = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending = [(top, Registry[Any]().resolver_with_root(top))]
    while pending:
        part, resolver = pending.pop()
        pending += [(each, resolver.in_subresource(each)) for each in part.subresources()]
        target = part.contents.get("$ref") if isinstance(part.contents, dict) else None
        if isinstance(target, str) and "//json-schema.org/" not in target:  # jsonschema brings those.
            try:
                found = resolver.lookup(target).contents
            except (Unresolvable, ValueError) as error:
                raise _not_in_it(target) from error
            if not isinstance(found, dict | bool):
                raise UsageError(f"The output schema refers to {target}, which is not a schema.")


def _not_in_it(target: str) -> UsageError:
    return UsageError(f"The output schema refers to {target}, which is not in it.")
