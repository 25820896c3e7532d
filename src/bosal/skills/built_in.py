"""`/init` and `/review`. A skill or command of the same name takes the place of either."""

from bosal.core.commands import PromptCommand

_INIT = """\
Draft AGENTS.md at the workspace root: what a capable engineer who is new here must know before changing anything.

1. Read what is already written down: AGENTS.md, CLAUDE.md, the README, CONTRIBUTING, .cursor/rules, .cursorrules \
and .github/copilot-instructions.md. Then read the build files and the CI config, and sample the code and its tests.
2. If AGENTS.md exists, improve it with small edits and never write it anew. Keep its wording and its rules; add what \
is missing, and correct only what you have shown to be wrong. If only CLAUDE.md exists, repeat none of it, since both \
are loaded.
3. Cover the exact commands to set up, build, lint, test, and run one test; how the parts fit together, where that \
takes several files to see; conventions that differ from the language's usual ones; and traps, such as generated files.
4. Write only what you found in this project: no general advice, no list of every file, no secrets. Stay under about \
60 lines, as every request will carry them.

Change no other file. Finish by saying what you added or changed, and which commands you did not run."""

_UNCOMMITTED = """\
Review the uncommitted changes: `git status --short`, `git diff HEAD`, and each untracked file. If there are none, \
review this branch against its merge base with the default branch, with `git diff DEFAULT...HEAD`. If that is empty \
too, or this is not a git repository, say so and stop."""

_NAMED = """\
Review this: {target}

Find out what that names, with `git branch -a` and `git rev-parse --verify`, and take the diff that fits:
- the default branch, or another that this one grew from: this branch since their merge base, `git diff BRANCH...HEAD`
- any other branch: that branch since its merge base with the default one, `git diff DEFAULT...BRANCH`
- a commit: `git show COMMIT`; a range: `git diff RANGE`
- paths: `git diff HEAD -- PATHS`, or the files as they stand if they have no changes
Any other words say what to look for; with only those, review the uncommitted changes. Check nothing out."""

_HOW = """\
Change nothing. Read the code around each change, and its callers and tests, before you judge it. Look for what the \
change breaks or gets wrong: logic, edge cases, error handling, security, lost data, races, compatibility, missing \
tests, and departures from the project's instructions. Leave out matters of taste and faults that were there before.

Say first which diff you reviewed. Then list the findings, the gravest first, each with path:line, the input or \
situation that triggers it, and a fix. Mark any that you could not confirm. If you find nothing, say so."""


async def _init(typed: str) -> str:
    return f"{_INIT}\n\nThe user adds: {typed}" if typed else _INIT


async def _review(typed: str) -> str:
    return f"{_NAMED.format(target=typed) if typed else _UNCOMMITTED}\n\n{_HOW}"


COMMANDS = (
    PromptCommand("init", "Draft an AGENTS.md, or improve the one there is", _init),
    PromptCommand("review", "Review the uncommitted changes", _review, "[branch|commit|paths]"),
)
