prompt: |
  The report in sales.py is wrong: customers with no paid order are missing, and a name with an apostrophe crashes the
  search. Make spending() list every customer whose name contains the search text, with the total of their paid
  orders (0 if none), the highest first and ties by name. The search text is literal: % and _ are not wildcards.
files:
  sales.py: |
    SCHEMA = """
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE orders (customer INTEGER REFERENCES customers, cents INTEGER NOT NULL, status TEXT NOT NULL);
    """


    def spending(db, search=""):
        """(name, cents) for each customer. Two customers may have the same name."""
        query = f"""
            SELECT name, sum(cents) FROM customers JOIN orders ON customer = id
            WHERE status = 'paid' AND name LIKE '%{search}%' GROUP BY name ORDER BY 2 DESC
        """
        return db.execute(query).fetchall()
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    import sqlite3
    from sales import SCHEMA, spending
    db = sqlite3.connect(":memory:")
    db.executescript(SCHEMA)
    db.executemany("INSERT INTO customers VALUES (?, ?)", enumerate(["Zed Ltd", "Cook's", "100% Juice", "Acme", "Acme"]))
    orders = [(1, 500, "paid"), (1, 250, "paid"), (1, 900, "open"), (2, 70, "refunded"), (3, 40, "paid"), (4, 30, "paid")]
    db.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
    assert spending(db) == [("Cook's", 750), ("Acme", 40), ("Acme", 30), ("100% Juice", 0), ("Zed Ltd", 0)]
    assert spending(db, "k's") == [("Cook's", 750)]
    assert spending(db, "%") == [("100% Juice", 0)]
    assert spending(db, "_") == []
    print('all checks passed')
    END
