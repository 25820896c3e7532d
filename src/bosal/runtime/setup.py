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
