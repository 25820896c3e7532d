import json
import signal
import subprocess
import sys

import httpx
import pytest

from bosal.cli.child import run_child
from tests.support.project import PATIENCE

CHAT = {"model": "any", "messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}


def test_it_serves_a_script_until_it_is_stopped(project):
    project.write("script.yaml", "- error: {status: 429, retry_after: 2}\n- {text: Gone, fault: cut}\n- Hello.")

    with project.start("fake", "script.yaml", "--json") as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            with httpx.Client(base_url=url, trust_env=False, verify=False) as client:
                body = json.dumps(CHAT).encode()
                limited, cut, fine, spent = (client.post("chat/completions", content=iter([body])) for _ in range(4))
            taken = project.cli("fake", "script.yaml", "--port", str(httpx.URL(url).port))
        finally:
            process.send_signal(signal.SIGTERM)
        log = process.communicate(timeout=PATIENCE)[1]

    assert (limited.status_code, limited.headers["retry-after"], spent.status_code) == (429, "2", 400)
    assert fine.json()["choices"][0]["message"]["content"] == "Hello."
    with pytest.raises(json.JSONDecodeError):
        cut.json()
    assert "POST /v1/chat/completions  429  2 of 3 left" in log
    assert (taken.returncode, "Cannot listen on port" in taken.stderr) == (1, True)


def test_a_command_gets_the_address_and_its_own_words_and_gives_the_status(project):
    project.write("script.yaml", "- Hello.")
    script = 'echo $BOSAL_MODEL ${BOSAL_BASE_URL%:*} "$@"; exit 7'

    ran = project.cli("fake", "script.yaml", "--port", "0", "--", "sh", "-c", script, "sh", "--json", "--", "-p")

    assert (ran.returncode, ran.stdout, ran.stderr) == (7, "custom/fake http://127.0.0.1 --json -- -p\n", "")


def test_a_signal_that_comes_while_the_command_starts_reaches_it_too():
    def start():
        process = subprocess.Popen(["sleep", str(PATIENCE)])
        signal.raise_signal(signal.SIGTERM)
        return process

    assert run_child(start) == 143


def test_a_signal_is_passed_on_to_the_command(project):
    project.write("script.yaml", "- Hello.")

    with project.start("fake", "script.yaml", "--", "sh", "-c", f"echo; exec sleep {PATIENCE * 2}") as process:
        process.stdout.readline()
        process.terminate()
        process.communicate(timeout=PATIENCE)

    assert process.returncode == 143


def test_a_command_that_leaves_replies_unused_fails_and_its_requests_are_shown(project):
    project.write("script.yaml", "[Hello., Again.]")
    ask = "import os, urllib.request; urllib.request.urlopen(os.environ['BOSAL_BASE_URL'] + '/models')"

    ran = project.cli("fake", "script.yaml", "--", sys.executable, "-c", ask)

    assert ran.returncode == 1
    assert ran.stderr.endswith("left 2 of 2 replies unused.\nGET /v1/models  200  2 of 2 left\n")
