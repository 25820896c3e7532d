"""Other ways to write a command's flags, for programs of which it is known that they mean the same."""

import re

_SYNONYMS = {
    "rm": {"r": "--recursive", "f": "--force"},
    "chmod": {"R": "--recursive"},
    "chown": {"R": "--recursive"},
    "git push": {"f": "--force", "d": "--delete"},
    "git clean": {"f": "--force", "d": "", "x": ""},
    "git checkout": {"f": "--force"},
    "git branch": {"d": "--delete", "f": "--force", "D": ""},
    "git commit": {"n": "--no-verify"},
    "git reset": {},
    "npm install": {"g": "--global"},
    "kubectl delete": {"A": "--all-namespaces"},
}
"""By command, the long form of each letter."""


def of(words: list[str]) -> list[list[str]]:
    """`words` may have wildcards. Any spelling gives the same set, so rules for them all leave none out."""
    head = next((each.split() for each in _SYNONYMS if words[: len(each.split())] == each.split()), None)
    if head is None:
        return []
    longs, rest = _SYNONYMS[" ".join(head)], words[len(head) :]
    letters = {long: letter for letter, long in longs.items()}
    short, other = set(), set()
    for flag in (word.rstrip("*") for word in rest if word.startswith("-")):
        if flag in letters:
            short.add(letters[flag])
        elif re.fullmatch(r"--\w[\w-]*", flag):
            other.add(flag)
        elif flag[1:] and set(flag[1:]) <= longs.keys():
            short.update(flag[1:])
        else:
            return []  # It may take a value, which must stay beside it.
    operands = list(dict.fromkeys(word for word in rest if not word.startswith("-")))
    if not operands and any(word.endswith("*") for word in rest):
        operands = ["*"]
    ordered = sorted(short, reverse=True)
    joined = [f"-{''.join(ordered)}"] if short else []
    forms = [joined, [longs[each] or f"-{each}" for each in ordered]]
    if len(short) > 1:
        forms += [[f"-{''.join(reversed(ordered))}"], [f"-{each}" for each in ordered]]
    found = [[*head, *form, *sorted(other), *operands] for form in forms]
    if operands:
        found += [[*head, *operands, *form, *sorted(other), *["*"] * (operands[-1] == "*")] for form in forms[:2]]
    return [list(each) for each in dict.fromkeys(map(tuple, found))] if short or other else []
