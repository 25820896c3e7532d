"""What well-known programs do with their arguments: which run other commands, and which only look.

A guard must see everything that a line might run, so `everything_run` errs towards too much, and says so where it
cannot know. An allow rule must see only what surely runs, so `unwrapped` errs towards stripping nothing.
"""

import os.path
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from bosal.shell.parsing import Command, Script, Word, parse

_WRAPPERS = {
    "timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin", "exec", "env", "sudo", "doas", "setsid",
    "ionice", "busybox", "chrt", "taskset", "coproc", "strace", "unshare", "chroot", "caffeinate", "npx", "uvx",
    "watch", "flock", "su", "script",
}  # fmt: skip
# After `!` or `time`, the grammar takes the start of a compound command for a program's name.
_KEYWORDS = {"{", "!", "if", "then", "elif", "else", "while", "until", "do", "case", "function"}
_TAKE_LINES = {"env", "watch", "flock", "su", "script"}
_TAKE_OPERANDS = {"flock", "su", "script", "chroot", "taskset", "coproc", "function"}
_RUNNERS = {("uv", "run"), ("poetry", "run"), ("pipenv", "run"), ("bundle", "exec"), ("pnpm", "exec"), ("npm", "exec")}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_GIT_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
_XARGS_VALUES = re.compile(r"-[0oprtx]*[adEIJLnPs]|--(arg-file|delimiter|max-args|max-procs|max-chars)")
_HARMLESS = re.compile(
    r"(time( -p)?|nohup|command|builtin|nice( -n -?\d+| -n?\d+)?|stdbuf( -[ioe] ?\w+)+"
    r"|timeout( -[ks] ?\w+| --(foreground|preserve-status|(kill-after|signal)=\w+))* [\d.]+[smhd]?|xargs) "
)
# As in `"$PWD/bin/python"`. Without the quotes, or with `$@`, the folder could become several words.
_IN_UNKNOWN_FOLDER = re.compile(
    r'"[\w./ -]*(?:(?:\$\w+\b|\$\{\w+\}|\$\([\w ./-]+\))[\w./ -]*?)+(?:(/[\w./+-]+)"|"(/[\w./+-]+))'
)
_UNKNOWN = Word("…", literal=False)
_MOST_NESTING = 8
_MOST_WRAPPED_WORDS = 100  # Judging is quadratic in this.

_Words = tuple[Word, ...]
_Run = Iterator[Command | None]


def unwrapped(command: Command) -> Command:
    """Without the wrappers that change only how a command runs, not what it can do."""
    words = command.words
    while True:
        plain = takewhile(lambda word: word.literal and not word.glob and " " not in word.text, words[:-1])
        line = "".join(f"{word.text} " for word in plain)
        wrapper = _HARMLESS.match(line)
        rest = words[len(wrapper[0].split()) :] if wrapper else ()
        if not rest or rest[0].text.startswith("-"):
            return Command(words, command.assignments)
        words = (*rest, _UNKNOWN) if words[0].text == "xargs" else rest


def everything_run(script: Script, depth: int = 0) -> _Run:
    """Each command, and each that a wrapper or a nested shell might run. None stands for an unknown one."""
    for command in script.commands:
        yield from _with_wrapped(command.words, depth)


def _with_wrapped(words: _Words, depth: int) -> _Run:
    if not words:
        return
    words = (_as_program(words[0]), *words[1:])
    names = (os.path.basename(words[0].text), *(word.text for word in words[1:2]))
    if names[0] not in _WRAPPERS and names[0] not in _KEYWORDS and names not in _RUNNERS:
        yield from _run_by(words, depth)
    elif len(words) > _MOST_WRAPPED_WORDS:
        yield None
    else:  # Every wrapper has flags of its own, so any later word may be where the real command starts.
        programs = tuple(map(_as_program, words))
        program = _program_at(programs)
        for start, word in enumerate(programs):
            if start <= program or (word.literal and not word.glob):
                yield from _run_by((word, *words[start + 1 :]), depth)


def _as_program(word: Word) -> Word:
    """Rules look past a program's folder, so that need not be known."""
    found = None if word.literal else _IN_UNKNOWN_FOLDER.fullmatch(word.text)
    return Word(f".{found[1] or found[2]}") if found else word


def _program_at(words: _Words) -> int:
    """Where the wrapped program stands at the latest. An expansion after that is only an argument."""
    for at, (before, word) in enumerate(pairwise(words), 1):
        if os.path.basename(before.text) in _TAKE_OPERANDS:
            break
        name = os.path.basename(word.text)
        wraps = name in _WRAPPERS or name in _KEYWORDS or any(name in runner for runner in _RUNNERS)
        if not wraps and not before.text.startswith("-") and not re.match(r"[-\d.]|.*=", word.text):
            return at
    return len(words)


def _run_by(words: _Words, depth: int) -> _Run:
    first, rest = words[0], words[1:]
    program = os.path.basename(first.text)
    if not first.literal or first.glob or depth > _MOST_NESTING:
        yield None
        return
    for arguments in (rest, *_past_options(program, rest)):
        yield from (Command((Word(name), *arguments)) for name in dict.fromkeys((first.text, program)))
    if program == "xargs":
        yield from _xargs(rest, depth + 1)
    elif program == "find":
        yield from _find(rest, depth + 1)
    elif _is_opaque(program, rest):
        yield None
    else:
        for line in _lines(program, rest):
            script = parse(line.text) if line.literal else None
            yield from everything_run(script, depth + 1) if script else [None]


def _past_options(program: str, words: _Words) -> Iterator[_Words]:
    """`git -C . clean` is `git clean`. Of other programs' options, any might take a value."""
    may_be_value = False
    for at, word in enumerate(words[:_MOST_WRAPPED_WORDS]):
        if word.text.startswith("-"):
            may_be_value = word.text in _GIT_VALUES if program == "git" else "=" not in word.text
            continue
        if at and ((program == "git" and not may_be_value) or (program != "git" and word.literal and not word.glob)):
            yield words[at:]
        if not may_be_value:
            return
        may_be_value = False


def _is_opaque(program: str, words: _Words) -> bool:
    """Whether it runs text that it is fed, or gives a command another name."""
    texts = [word.text for word in words]
    from_stream = any(text.startswith(("/dev/", "/proc/", "<(")) for text in texts[:1])
    if program in _SHELLS:
        operands = _operands(words)
        options = texts[: texts.index(operands[0].text)] if operands else []
        return (
            not operands
            or operands[0].text.startswith(("/dev/", "/proc/"))
            or any(re.fullmatch(r"-[a-z]*s[a-z]*", option) for option in options)
        )
    if program == "git":
        return any(text.startswith("alias.") and "=" in text for text in texts)
    return program in ("alias", "parallel") or (program in ("source", ".") and from_stream)


def _operands(words: _Words) -> list[Word]:
    """What a shell is given besides its options."""
    return [
        word
        for before, word in zip((Word(""), *words), words, strict=False)
        if not word.text.startswith(("-", "+")) and not re.fullmatch(r"[-+][a-z]*[oO]|--rcfile", before.text)
    ]


def _lines(program: str, words: _Words) -> list[Word]:
    """The words that it takes as command lines."""
    if program == "eval":
        line = " ".join(word.text for word in words if word.text != "--")
        return [Word(line, all(word.literal and not word.glob for word in words))]
    if program in _SHELLS or program == "trap":
        return _operands(words)[:1]
    if program in _TAKE_LINES:
        lines = (word for word in words if " " in word.text or not word.literal)
        return [Word(re.sub(r"^(-[Sc]|--[\w-]+=)", "", word.text), word.literal) for word in lines]
    return []


def _xargs(words: _Words, depth: int) -> _Run:
    marks, at = ["{}"], 0
    while at < len(words) and (option := words[at].text).startswith("-"):
        value = words[at + 1].text if at + 1 < len(words) and _XARGS_VALUES.fullmatch(option) else None
        if replaces := re.fullmatch(r"(?:-[0oprtx]*[IiJ]|--replace=?)(.*)", option):
            marks.append(value or replaces[1] or "{}")
        at += 1 if value is None else 2
    if inner := _filled(words[at:], marks):
        yield from _with_wrapped(inner, depth)
        if len(marks) == 1:  # Its input becomes more arguments.
            yield from _with_wrapped((*inner, _UNKNOWN), depth)


def _find(words: _Words, depth: int) -> _Run:
    for at in (at for at, word in enumerate(words, 1) if word.text in _FIND_ACTIONS):
        inner = tuple(takewhile(lambda word: word.text not in (";", "+"), words[at:]))
        yield from _with_wrapped(_filled(inner, ["{}"]), depth)


def _filled(words: _Words, marks: list[str]) -> _Words:
    """A word with a mark gets an unknown ending, so that it cannot pass for a program's name."""
    return tuple(Word(f"{word.text}…", False) if any(mark in word.text for mark in marks) else word for word in words)


# Programs that only look. One is listed only with the options that keep it so.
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
