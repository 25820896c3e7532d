"""Amounts, as people read them."""


def tokens(number: int) -> str:
    if number < 1000:
        return str(number)
    value, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{value:.1f}{unit}" if value < 9.95 else f"{value:.0f}{unit}"


def dollars(amount: float) -> str:
    return f"${amount:.{2 if amount >= 0.01 or amount == 0 else 4}f}"


def seconds(amount: float) -> str:
    minutes, rest = divmod(int(amount), 60)
    return f"{minutes}m {rest}s" if minutes else f"{rest}s"


def age(elapsed: float) -> str:
    for size, unit in ((86_400, "d"), (3_600, "h"), (60, "m")):
        if elapsed >= size:
            return f"{elapsed // size:.0f}{unit} ago"
    return "just now"


def bar(fraction: float, size: int = 20) -> str:
    filled = round(max(0.0, min(fraction, 1.0)) * size)
    return f"{'█' * filled}{'░' * (size - filled)} {fraction:.0%}"
