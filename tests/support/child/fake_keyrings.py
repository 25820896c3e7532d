"""Keyring back ends, for PYTHON_KEYRING_BACKEND. The working one keeps its entries under HOME, for any process."""

import json
import threading
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


def entries():
    path = Path.home() / "keyring.json"
    return json.loads(path.read_text()) if path.exists() else {}


def keep(kept):
    draft = Path.home() / "keyring.draft"
    draft.write_text(json.dumps(kept))
    draft.replace(draft.with_suffix(".json"))


class Working(KeyringBackend):
    priority = -1

    def answer(self):
        return entries()

    def get_password(self, service, username):
        return self.answer().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        keep(self.answer() | {f"{service}/{username}": password})

    def delete_password(self, service, username):
        keep({name: secret for name, secret in self.answer().items() if name != f"{service}/{username}"})


class Locked(Working):
    def answer(self):
        raise KeyringLocked


class Hanging(Working):
    def answer(self):
        threading.Event().wait()


class Leaking(Working):
    def set_password(self, service, username, password):
        raise RuntimeError(f"cannot store {password}")
