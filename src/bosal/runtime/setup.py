"""Everything that a run takes from its surroundings, gathered once."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from bosal.config import layers
from bosal.config.paths import Home, current_folder
from bosal.config.settings import Settings
from bosal.workspace.paths import real


class Setup(Struct, frozen=True):
    root: Path
    home: Home
    environ: Mapping[str, str]
    config: layers.Config
    settings: Settings

    @classmethod
    def load(
        cls,
        flags: layers.Overrides,
        root: Path | None = None,
        environ: Mapping[str, str] = os.environ,
        *,
        trusting: bool = False,
    ) -> "Setup":
        home, root = Home.find(environ), real(root or current_folder())
        config = layers.load(home, root, environ, flags, trusting=trusting)
        return cls(root, home, environ, config, config.settings)
