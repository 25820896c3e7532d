"""The web tools, through `bosal tool`, so no model is needed."""

import json
import re

import pytest
import tomlkit

from tests.live.harness import REHEARSAL, Live, for_each


class LiveWeb(Live):
    @property
    def url(self):
        return self._setting("URL")

    def missing(self):
        name, keys = self.check.provider, self._vendor.key_variables
        if not keys:
            what = "a public HTML page that has a code block" if name == "fetch" else "a server that offers JSON"
            return None if self.url else f"set {self._variable('URL')} to {what}"
        if self.url and not self._rehearsal:
            return f"set {REHEARSAL} to a scratch folder, since a result from another address is not {name}'s"
        return None if any(self._secrets) else f"set {' or '.join(keys)}"

    def not_real(self):
        """The fake provider serves no page and no search."""

    def _configure(self):
        web = {} if self.check.provider == "fetch" else {"search": self.check.provider, "search_url": self.url}
        self._project.configure(tomlkit.dumps({"allow": ["WebFetch", "WebSearch"], "web": web}))

    def call(self, tool, **arguments):
        """Only a rehearsal approves a private address, so no page on this machine can stand for the web."""
        ran = self.bosal("tool", tool, json.dumps(arguments), "--json", *["--yes"] * bool(self._rehearsal))
        assert ran.stdout, ran.stderr
        result = json.loads(ran.stdout)
        assert result["status"] == "ok", result["text"]
        return result["text"]


@pytest.fixture
def live(check, tmp_path):
    return LiveWeb(check, tmp_path.resolve())


@for_each("page")
def test_a_page_becomes_markdown_with_a_code_block(live):
    text = live.call("fetch", url=live.url)

    assert re.search(r"(?m)^<bosal-web-\w+>$", text)
    assert re.search(r"(?m)^ *```", text)


@for_each("search")
def test_a_query_gives_results_with_their_addresses(live):
    text = live.call("web_search", query="python asyncio documentation")

    assert re.search(r"(?m)^1\. .+\nhttps?://", text)
