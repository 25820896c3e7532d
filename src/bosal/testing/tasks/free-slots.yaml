prompt: |
  free_slots in diary.py handles only the simplest input. Make it do all that its docstring says.
files:
  diary.py: |
    def free_slots(bookings, opens, closes):
        """The (start, end) gaps between opens and closes that no booking covers, in order.

        Bookings are (start, end) pairs in any order. They may overlap, touch, lie inside one another, or reach beyond
        the opening hours. One of no length blocks nothing and splits no gap. No gap is empty. The list that is passed in
        is left as it is.
        """
        gaps, at = [], opens
        for start, end in bookings:
            gaps.append((at, start))
            at = end
        return [*gaps, (at, closes)]
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    from itertools import groupby, product
    from diary import free_slots
    spans = [(start, end) for start in range(8) for end in range(start, 8)]
    for bookings in [[], *map(list, product(spans, repeat=2)), [(5, 6), (0, 3), (1, 2)]]:
        hours = groupby(range(2, 6), lambda hour: any(start <= hour < end for start, end in bookings))
        free = [list(run) for taken, run in hours if not taken]
        given = list(bookings)
        assert free_slots(given, 2, 6) == [(run[0], run[-1] + 1) for run in free], bookings
        assert given == bookings
    print('all checks passed')
    END
