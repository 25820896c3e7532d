import gc
import os
from subprocess import CompletedProcess

import pytest

from bosal.cli import main


@pytest.fixture
def bosal(project, monkeypatch, capsys):
    """The command line, without the cost of a new interpreter."""

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.chdir(project.root)
            for name in os.environ.keys() - project.environ.keys():
                patch.delenv(name)
            for name, value in project.environ.items():
                patch.setenv(name, value)
            patch.setattr(gc, "freeze", lambda: None)
            status = main.run(list(arguments))
        return CompletedProcess(arguments, status, *capsys.readouterr())

    return run
