"""Commands that only look. A program is listed only with the options that keep it so."""

import re

from bosal.shell.parsing import Command, parse

_ALWAYS = {
    "basename", "cat", "cd", "cmp", "comm", "cut", "df", "dirname", "echo", "false", "head", "id", "ls", "md5sum",
    "nl", "pwd", "readlink", "realpath", "sha256sum", "sleep", "stat", "tail", "tr", "true", "uname", "which",
    "whoami",
}  # fmt: skip
# The options by which each of these writes, runs another program, follows links or reads files named in a file.
# GNU programs take any unambiguous start of a long option, so those are matched by their first letters.
_UNLESS = {
    "diff": r"-[^-]*r|--(rec|fr|to)",
    "du": r"--f",
    "file": r"-[^-]*[Cmfz]|--(co|m|f|u)",
    "find": r"-(exec|ok|delete|fprint|fls|files0)",
    "grep": r"-[^-]*[RSf]|--(der|file=|file$|exclude-f)",
    "rg": r"-[^-]*[Lzf]|--(pre|hostname-bin|follow|search-zip|file=|file$)",
    "sort": r"-[^-]*[oT]|--(o|co|t|fi|ra)",
    "tree": r"-[^-]*[oR]",
    "wc": r"--f",
}
_GIT_CONTENT = {"blame", "diff", "log", "show"}
_GIT = {"describe", "ls-files", "ls-tree", "merge-base", "rev-parse", "shortlog", "status", *_GIT_CONTENT}
_GIT_UNLESS = r"--(ou|ext|textc|no-ind|cont|help|show-sig)|-[^-SG]*O"
_GIT_LISTINGS = {
    "branch": {"-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"},
    "remote": {"-v"},
    "tag": {"-l", "--list"},
}
SHOWS_FILES = {
    "awk", "base64", "bat", "cat", "cmp", "comm", "cut", "diff", "egrep", "fgrep", "grep", "head", "hexdump", "jq",
    "less", "more", "nl", "od", "paste", "rev", "rg", "sed", "sort", "strings", "tac", "tail", "uniq", "xxd",
}  # fmt: skip
"""These print the content of the files that they are given."""


def reads_folders(command: Command) -> bool:
    """Whether a read-only command prints the content of files that it does not name."""
    program, *arguments = command.argv
    if program == "git":
        return not _GIT_CONTENT.isdisjoint(arguments[:2])
    return program == "rg" or (program == "grep" and _any_option(r"-[^-]*[rd]|--(rec|di)", arguments))


def only_reads(command: Command) -> bool:
    if command.assignments or not command.words or not all(word.literal for word in command.words):
        return False
    program, *arguments = command.argv
    if program in _ALWAYS:
        return True
    if program == "git":
        return _git_only_reads(arguments[1:] if arguments[:1] == ["--no-pager"] else arguments)
    if program == "sed":  # Its scripts can write and run, so only the usual way to show some lines is known.
        shows_lines = len(arguments) > 1 and arguments[0] == "-n" and re.fullmatch(r"\d+(,(\d+|\$))?p", arguments[1])
        return bool(shows_lines) and not _any_option("-", arguments[2:])
    return program in _UNLESS and not _any_option(_UNLESS[program], arguments)


def line_only_reads(line: str) -> bool:
    script = parse(line)
    return script is not None and script.plain and not script.writes and all(map(only_reads, script.commands))


def _git_only_reads(arguments: list[str]) -> bool:
    action, *rest = arguments or [""]
    if action in _GIT_LISTINGS:
        return set(rest) <= _GIT_LISTINGS[action]
    return action in _GIT and not _any_option(_GIT_UNLESS, rest)


def _any_option(pattern: str, arguments: list[str]) -> bool:
    return any(re.match(pattern, argument) for argument in arguments)
