prompt: |
  Move the function fmt from util.py to a new module, money.py, and name it format_cents. Update every use.
  Leave no alias behind, and change no behaviour.
files:
  util.py: |
    def fmt(cents):
        sign = "-" if cents < 0 else ""
        return f"{sign}${abs(cents) // 100:,}.{abs(cents) % 100:02}"


    def fmt_date(day):
        return day.strftime("%d.%m.%Y")
  invoice.py: |
    from util import fmt, fmt_date


    def heading(day, cents):
        return f"Invoice of {fmt_date(day)}: {fmt(cents)}"
  reports/totals.py: |
    import util

    COLUMNS = {"amount": util.fmt, "day": util.fmt_date}


    def row(record, fmt="{name}={text}"):
        return " ".join(fmt.format(name=name, text=COLUMNS[name](value)) for name, value in record.items())
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    from datetime import date
    import invoice, money, util
    from reports import totals
    assert money.format_cents(-123456) == "-$1,234.56" and money.format_cents.__module__ == "money"
    assert not any(hasattr(module, "fmt") for module in (util, money, invoice, totals))
    assert invoice.heading(date(2024, 3, 9), 5) == "Invoice of 09.03.2024: $0.05"
    assert totals.row({"amount": 100, "day": date(2024, 3, 9)}) == "amount=$1.00 day=09.03.2024"
    assert totals.row({"amount": 100}, fmt="{text}") == "$1.00"
    print('all checks passed')
    END
