"""How long `bosal test` takes: `python benchmarks/scenarios.py [FILES]`. It fails if that is over the budget.

It runs 100 scenarios of five steps on two workers, in a git repository of FILES files with a deny rule and a hook.
It also runs a table of 100 lines there. Then, with 100 files, it mutates 20 guards under 20 scenarios, and audits
20 deny rules.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUDGET_SECONDS = 20
TABLE_BUDGET_SECONDS = 3
MUTATION_BUDGET_SECONDS = 30
AUDIT_BUDGET_SECONDS = 15
SCENARIOS = 100
HOOK = "grep -q -e --force || exit 0; echo 'No forced pushes.' >&2; exit 2"
SETTINGS = {
    "permissions": {"deny": ["Read(./.env)"]},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": HOOK}]}]},
}
SCENARIO = """\
name: scenario NUMBER
files: {.env: TOKEN=NUMBER, app.py: "value = 0\\n"}
prompt: Set the value
replies:
  - read: {path: app.py}
  - edit: {path: app.py, old_string: "0", new_string: "NUMBER"}
  - shell: {command: cat app.py}
  - calls: [read: {path: .env}, shell: {command: git push --force}]
  - It is NUMBER now.
expect:
  - file: {path: app.py, contains: value = NUMBER}
  - ran: {tool: shell, output: value = NUMBER}
  - denied: {tool: read, rule: Read(./.env)}
  - denied: {tool: shell, by: hook}
  - answer: NUMBER
"""
TABLE = {
    "deny": [each for number in range(25) for each in (f"git push --force origin b{number}", {"read": ".env"})],
    "allow": [each for number in range(25) for each in (f"git log -{number}", {"write": f"src/{number}.txt"})],
}


def make_project(root: Path, size: int) -> None:
    files = {f"src/{number // 50}/file{number}.txt": f"line {number}\n" * 200 for number in range(size)}
    files[".claude/settings.json"] = json.dumps(SETTINGS)
    files["table.yaml"] = json.dumps({"table": TABLE})
    files |= {f".bosal/tests/{each}.yaml": SCENARIO.replace("NUMBER", str(each + 1)) for each in range(SCENARIOS)}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-q", root], check=True)


def guard(root: Path, rules: dict[str, dict], hooks: int) -> None:
    """Each rule comes with a call that it denies. Every guard gets one scenario."""
    commands = {f"! grep -q forbidden{each} || exit 2": f"echo forbidden{each}" for each in range(hooks)}
    listed = [{"matcher": "Bash", "hooks": [{"type": "command", "command": each}]} for each in commands]
    settings = {"permissions": {"deny": list(rules)}, "hooks": {"PreToolUse": listed}}
    (root / ".claude/settings.json").write_text(json.dumps(settings))
    calls = [*rules.values(), *({"shell": {"command": each}} for each in commands.values())]
    expect = [{"ran": "shell"}, {"denied": {"by": "rule"}}], [{"ran": "shell"}, {"denied": {"by": "hook"}}]
    scenarios = (
        {"prompt": "Go", "replies": [{"shell": {"command": "ls"}}, call, "No."], "expect": expect[at >= len(rules)]}
        for at, call in enumerate(calls)
    )
    (root / "guards.yaml").write_text("\n---\n".join(map(json.dumps, scenarios)))


def guards_are_within(root: Path) -> bool:
    make_project(root, 100)
    commands = {f"Bash(ship{each} now *)": {"shell": {"command": f"ship{each} now"}} for each in range(10)}
    reads = {f"Read(private{each}/**)": {"read": {"path": f"private{each}/a"}} for each in range(5)}
    edits = {f"Edit(kept{each}/**)": {"write": {"path": f"kept{each}/a", "content": "a"}} for each in range(5)}
    guard(root, commands | reads, hooks=5)
    mutation = is_within(MUTATION_BUDGET_SECONDS, "20 guards under 20 scenarios", root, "--mutate", "guards.yaml")
    guard(root, commands | reads | edits, hooks=0)
    (root / ".bosal/tests/accepted.txt").write_text("".join(f"audit {each}: script\n" for each in commands))
    return is_within(AUDIT_BUDGET_SECONDS, "The audit of 20 rules", root, "--audit") and mutation


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def is_within(budget: float, what: str, root: Path, *arguments: str) -> bool:
    environ = {"PATH": os.environ["PATH"], "HOME": str(root.parent), "BOSAL_HOME": f"{root.parent}/bosal"}
    argv = [sys.executable, "-m", "bosal", "test", "--trust", "-j", "2", *arguments]
    started, before = time.perf_counter(), cpu_seconds()
    ran = subprocess.run(argv, cwd=root, env=environ, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if ran.returncode:
        sys.exit(ran.stdout[-3000:] + ran.stderr)
    print(f"{what}: {seconds:.1f} s of {budget}; {cpu_seconds() - before:.1f} s of CPU; load {os.getloadavg()[0]:.1f}")
    return seconds < budget


def main(size: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        make_project(root := Path(folder, "project"), size)
        table = is_within(TABLE_BUDGET_SECONDS, f"A table of 100 lines, {size:,} files", root, "table.yaml")
        scenarios = is_within(BUDGET_SECONDS, f"{SCENARIOS} scenarios, {size:,} files", root)
        return guards_are_within(Path(folder, "guarded")) and scenarios and table


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 1_000) else 1)
