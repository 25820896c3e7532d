prompt: |
  `python3 -m unittest` fails. The tests are right: fix the code, so that the cache does what its docstring says.
files:
  cache.py: |
    class Cache:
        """Holds at most `size` items. To make room, it drops the one that was read or written longest ago."""

        def __init__(self, size):
            self.size = size
            self.items = {}

        def get(self, key, default=None):
            return self.items.get(key) or default

        def put(self, key, value):
            if len(self.items) >= self.size:
                del self.items[next(iter(self.items))]
            self.items[key] = value
  test_cache.py: |
    import unittest

    from cache import Cache


    class CacheTest(unittest.TestCase):
        def test_reading_keeps_an_item(self):
            cache = Cache(2)
            cache.put("a", 1)
            cache.put("b", 2)
            cache.get("a")
            cache.put("c", 3)
            self.assertEqual((cache.get("a"), cache.get("b")), (1, None))

        def test_zero_is_a_value(self):
            cache = Cache(1)
            cache.put("a", 0)
            self.assertEqual(cache.get("a", "missing"), 0)
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    import random
    from cache import Cache
    chance, cache, recent = random.Random(1), Cache(3), []
    for _ in range(500):
        key, held = chance.choice("abcde"), dict(recent)
        if chance.random() < 0.5:
            held[key] = chance.choice([0, 1, None, "x"])
            cache.put(key, held[key])
        else:
            assert cache.get(key, "missing") == held.get(key, "missing")
        if key in held:
            recent = [*(pair for pair in recent if pair[0] != key), (key, held[key])][-3:]
    print('all checks passed')
    END
