"""Changing a list of rules in a TOML file's text, and keeping the comments beside those that stay."""

import tomlkit
from tomlkit.items import Array


def with_rules(text: str, name: str, rules: list[str]) -> str:
    document = tomlkit.loads(text)
    name = next((each for each in document if each.lower() == name), name)
    array = document.get(name)
    if not isinstance(array, Array):
        document[name] = array = tomlkit.array().multiline(True)
    for at in reversed([at for at, each in enumerate(array) if each not in rules]):
        del array[at]
    array.extend(each for each in rules if each not in array)
    return tomlkit.dumps(document)
