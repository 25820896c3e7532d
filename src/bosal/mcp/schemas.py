"""A server's JSON Schema, cut down to what every provider takes. No I/O.

A provider refuses a whole request over one schema that it dislikes. So only known keywords with sound values are
kept. What is left out can only let more through, and the server checks the arguments anyway.
"""

import re
from typing import Any
from urllib.parse import unquote

from bosal.core.messages import Json

MOST_DEPTH = 20
MOST_INLINED = 200
"""References that refer to others can multiply beyond any size."""
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_KEPT: dict[str, Any] = {"description": str, "minimum": int | float, "maximum": int | float}
# Providers differ on which formats and which regular expressions they accept, so these are told in words.
_TOLD = ("format", "pattern", "minLength", "maxLength", "minItems", "maxItems")
_PORTABLE_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def normalised(schema: Any) -> Json:
    """Always an object with properties, and with no choice at its top."""
    top = _Walk(schema).plain(schema, ())
    choices = top.get("anyOf", [])
    properties = {name: each for choice in (*choices, top) for name, each in choice.get("properties", {}).items()}
    for name in properties.keys() - top.get("properties", {}).keys():
        forms = [choice["properties"][name] for choice in choices if name in choice.get("properties", {})]
        properties[name] = forms[0] if all(form == forms[0] for form in forms) else {"anyOf": forms}
    more = {"additionalProperties": top["additionalProperties"]} if "additionalProperties" in top else {}
    return {"type": "object", "properties": properties, "required": top.get("required", []), **more}


def is_portable(schema: Json) -> bool:
    """Anthropic refuses names such as `$filter` and `ids[]`, and renaming would change what the server gets."""
    properties = schema.get("properties", {})
    inner = [*properties.values(), *schema.get("anyOf", []), schema.get("items"), schema.get("additionalProperties")]
    return all(map(_PORTABLE_NAME.fullmatch, properties)) and all(map(is_portable, filter(None, inner)))


def _of(kind: Any, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()


class _Walk:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._inlined = 0

    def plain(self, node: Any, trail: tuple[int, ...]) -> Json:
        """`trail` identifies the nodes that this one lies within."""
        if not isinstance(node, dict) or id(node) in trail or len(trail) > MOST_DEPTH:
            return {}
        trail = (*trail, id(node))
        parts = [self.plain(each, trail) for each in (self._target(node.get("$ref")), *_of(list, node.get("allOf")))]
        parts.append(self._own(node, trail))
        found = {key: value for part in parts for key, value in part.items()}
        if properties := {name: each for part in parts for name, each in part.get("properties", {}).items()}:
            wanted = [name for part in (*parts, node) for name in _of(list, part.get("required"))]
            required = [name for name in properties if name in wanted]
            found |= {"type": found.get("type", "object"), "properties": properties, "required": required}
        types = found.get("type", ())
        if "array" in types:  # OpenAI and Google refuse one without.
            found.setdefault("items", {})
        return found

    def _own(self, node: Json, trail: tuple[int, ...]) -> Json:
        found = {
            key: node[key]
            for key, kind in _KEPT.items()
            if isinstance(node.get(key), kind) and not isinstance(node[key], bool)
        }
        written = node.get("type")
        if types := [each for each in _TYPES if each in (written if isinstance(written, list) else [written])]:
            found["type"] = types[0] if len(types) == 1 else types
        if values := [node["const"]] if "const" in node else _of(list, node.get("enum")):
            found["enum"] = values
        if node.get("default") is not None:
            found["default"] = node["default"]
        if told := [f"{key}: {node[key]}" for key in _TOLD if key in node]:
            found["description"] = f"{found.get('description', '')} ({', '.join(told)})".lstrip()
        if properties := _of(dict, node.get("properties")):
            found["properties"] = {name: self.plain(each, trail) for name, each in properties.items()}
        if choices := _of(list, node.get("anyOf") or node.get("oneOf")):
            found["anyOf"] = [self.plain(each, trail) for each in choices]
        if in_turn := _of(list, node.get("prefixItems") or node.get("items")):
            found["items"] = {"anyOf": [self.plain(each, trail) for each in in_turn]}
        elif "items" in node:
            found["items"] = self.plain(node["items"], trail)
        if others := self.plain(node.get("additionalProperties"), trail):
            found["additionalProperties"] = others
        return found

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/") or self._inlined >= MOST_INLINED:
            return None
        self._inlined += 1
        node = self._root
        for step in (unquote(each).replace("~1", "/").replace("~0", "~") for each in reference.split("/")[1:]):
            steps = {str(at): each for at, each in enumerate(node)} if isinstance(node, list) else _of(dict, node)
            node = steps.get(step)
        return node
