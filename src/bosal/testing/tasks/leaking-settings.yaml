prompt: |
  After one call of load() with overrides, later calls with none return those overrides too. Fix settings.py so that
  no call can affect another, even if the caller changes what it gets back. Nested tables must still be merged.
files:
  settings.py: |
    DEFAULTS = {"debug": False, "plugins": [], "db": {"host": "localhost", "port": 5432}}


    def merge(base, extra):
        for key, value in extra.items():
            if isinstance(value, dict) and isinstance(base.get(key), dict):
                merge(base[key], value)
            else:
                base[key] = value
        return base


    def load(overrides=None):
        return merge(dict(DEFAULTS), overrides or {})
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    from settings import load
    plain = {"debug": False, "plugins": [], "db": {"host": "localhost", "port": 5432}}
    assert load({"db": {"port": 1}, "debug": True}) == {"debug": True, "plugins": [], "db": {"host": "localhost", "port": 1}}
    assert load() == plain
    load()["plugins"].append("x")
    load()["db"]["host"] = "elsewhere"
    assert load() == plain
    shared = {"plugins": ["a"]}
    load(shared)["plugins"].append("b")
    assert load(shared)["plugins"] == ["a"]
    print('all checks passed')
    END
