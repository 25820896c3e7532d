prompt: |
  build_order in build.py lists some targets twice, and overflows the stack on a cycle or a long chain. Make it list
  each target that is needed once, after all that it depends on. On a cycle among those, raise ValueError with the
  names of the targets in it. A name with no entry in the graph depends on nothing. Chains can be 5,000 long.
files:
  build.py: |
    def build_order(graph, target):
        """`graph` maps a target's name to a list of the names that it depends on."""
        order = []
        for needed in graph[target]:
            order += build_order(graph, needed)
        return [*order, target]
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    from build import build_order
    graph = {"app": ["ui", "db"], "ui": ["core"], "db": ["core", "zlib"], "core": [], "unused": ["unused"]}
    order = build_order(graph, "app")
    assert sorted(order) == ["app", "core", "db", "ui", "zlib"]
    assert all(order.index(needed) < order.index(name) for name in order for needed in graph.get(name, []))
    assert build_order({}, "alone") == ["alone"]
    chain = {f"t{number}": [f"t{number - 1}"] for number in range(1, 5001)}
    assert build_order(chain, "t5000") == [f"t{number}" for number in range(5001)]
    try:
        build_order({"top": ["hen"], "hen": ["egg"], "egg": ["hen"]}, "top")
    except ValueError as error:
        assert "hen" in str(error) and "egg" in str(error)
    else:
        raise AssertionError("the cycle was not reported")
    print('all checks passed')
    END
