prompt: |
  Our order list never shows its last few orders: with 25 orders and 10 to a page, the footer says "Page 1 of 2".
  Find the cause and fix it. An empty list should have one page, which is empty.
files:
  paging.py: |
    def page_count(total, size):
        return total // size


    def page(items, number, size):
        """Pages count from 1. A number that is out of range gives the nearest page."""
        number = max(1, min(number, page_count(len(items), size)))
        return items[(number - 1) * size : number * size]
  orders.py: |
    from paging import page, page_count


    def render(orders, number, size=10):
        rows = [f"#{order}" for order in page(orders, number, size)]
        return "\n".join([*rows, f"Page {number} of {page_count(len(orders), size)}"])
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    from orders import render
    from paging import page, page_count
    assert [page_count(total, 10) for total in (0, 1, 10, 11, 20, 25)] == [1, 1, 1, 2, 2, 3]
    assert page(list(range(25)), 3, 10) == page(list(range(25)), 9, 10) == [20, 21, 22, 23, 24]
    assert render([], 1) == "Page 1 of 1"
    assert render([7, 8, 9], 2, 2) == "#9\nPage 2 of 2"
    print('all checks passed')
    END
