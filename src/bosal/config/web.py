"""The settings of the web tools."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from bosal.config.providers import Count, Seconds, Vendor

SEARCH_VENDORS = {
    "brave": Vendor("https://api.search.brave.com", key_variables=("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")),
    "tavily": Vendor("https://api.tavily.com", key_variables=("TAVILY_API_KEY",)),
}
"""The back ends that take a key. SearXNG is the user's own server, and takes none."""


class WebSettings(Struct, frozen=True):
    search: Literal["off", "searxng", "brave", "tavily"] = "off"
    search_url: str = ""
    """The back end's address, without the path of its search endpoint."""
    timeout: Seconds = 30
    """For a whole call, less the time that the user takes to answer."""
    max_mb: Count = 5
    max_redirects: Annotated[int, Meta(ge=0)] = 5

    @property
    def search_vendor(self) -> Vendor:
        return SEARCH_VENDORS.get(self.search, Vendor())
