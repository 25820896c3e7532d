"""Whether a project's guards are tested, and whether they hold: `bosal test --coverage`, `--mutate` and `--audit`."""
