"""A project that was set up for Claude Code, and for nothing else."""

import json
import shutil
import sys
from pathlib import Path

from bosal.testing.script import Say, call
from tests.support.hooks import hook
from tests.support.terminal import open_terminal

GUARD = "grep -q 'git push' && echo 'Pushing is for people.' >&2 && exit 2\nexit 0\n"
SETTINGS = {
    "permissions": {"allow": ["mcp__notes"], "deny": ["Read(./private/**)"]},
    "hooks": {"PreToolUse": [hook('sh "$CLAUDE_PROJECT_DIR"/.claude/guard.sh', "Bash")]},
}
FILES = {
    "CLAUDE.md": "Follow @docs/style.md in all things.",
    "docs/style.md": "Write short lines.",
    ".claude/rules/api.md": "---\npaths: src/**/*.py\n---\nValidate every input.",
    ".claude/skills/changelog/SKILL.md": "---\ndescription: Use when: shipping\n---\nOne line per change.",
    ".claude/commands/ship.md": "---\nallowed-tools: Bash(touch:*)\n---\nShip $0 from !`cat VERSION`.",
    ".claude/agents/auditor.md": "---\nname: auditor\ndescription: Audits\ntools: Read, Grep\n---\nTrust nothing.",
    ".claude/settings.json": json.dumps(SETTINGS),
    ".claude/guard.sh": GUARD,
    ".mcp.json": json.dumps({"mcpServers": {"notes": {"command": sys.executable, "args": ["notes_server.py"]}}}),
    "VERSION": "1.4",
    "src/api.py": "pass",
    "private/plans.txt": "not for the model",
}
CALLS = [
    call("skill", name="changelog"),
    call("mcp__notes__look_up", topic="releases"),
    call("read", path="src/api.py"),
    call("read", path="private/plans.txt"),
    call("shell", command="git push"),
    call("shell", command="touch shipped"),
    call("agent", type="auditor", prompt="Audit it."),
]


def test_it_works_unchanged_after_one_trust_prompt(project, served):
    for name, text in FILES.items():
        project.write(name, text)
    shutil.copy(Path(__file__).with_name("notes_server.py"), project.root)
    served.play(Say(calls=CALLS), Say("Audited."), Say("All shipped."), Say("Recapped."))

    with open_terminal(project, "--plain", "/ship 1.5") as terminal:
        terminal.sees("[y/N]")
        terminal.type("y\n")
        terminal.sees("All shipped.")
    later = project.cli("run", "/mcp__notes__recap")

    first, auditors, second, recap = ([each["content"] for each in sent["messages"]] for sent in served.requests)
    skill, note, source, private, push, _, audit = second[-len(CALLS) :]
    assert terminal.text.count("[y/N]") == 1
    assert "Write short lines." in first[0]
    assert "- changelog: Use when: shipping" in first[0]
    assert "Ship 1.5 from 1.4." in first[1]
    assert skill.startswith("One line per change.")
    assert "A note on releases." in note
    assert "Validate every input." in source
    assert private.startswith("Denied.")
    assert "Pushing is for people." in push
    assert (project.root / "shipped").exists()
    assert "Trust nothing." in auditors[0]
    assert audit.startswith("Audited.")
    assert "Recap the notes." in recap[1]
    assert (later.stdout, later.stderr) == ("Recapped.\n", "")
    assert {name: project.read(name).decode() for name in FILES} == FILES
