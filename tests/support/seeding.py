"""Gives each property test the same examples on every run. `--hypothesis-profile=search` looks for new ones."""

from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("search", derandomize=False, database=None, deadline=None, max_examples=2_000)
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

# Hypothesis mixes in the literals of whichever of our modules are imported, and has no setting against it. Examples
# would then depend on which tests a worker happened to run before.
providers.is_local_module_file = lambda _path: False
