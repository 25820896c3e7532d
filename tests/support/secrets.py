"""Made-up secrets. They are put together here, so that no scanner takes the repository for a leak."""

import random
import re
import string

PLACEHOLDER = r"\[secret:[0-9a-f]{8}\]"


def noise(size, seed="", letters=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{seed}{size}").choices(letters, k=size))


def untagged(text):
    return re.sub(PLACEHOLDER, "[secret]", text)


def placeholders(text):
    return re.findall(PLACEHOLDER, text)


def leaks(secret, text, size=10):
    """The stretches of a secret that a text holds."""
    return [secret[at : at + size] for at in range(len(secret) - size + 1) if secret[at : at + size] in text]


def armoured(lines, newline="\n"):
    kind = "RSA " + "PRIVATE" + " KEY"
    return newline.join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----"])


PLAIN = noise(24, "plain")
"""Has no telling shape, so it is masked only where it is known."""
TOKEN = "gh" + "p_" + noise(36)
KEY_LINES = [noise(64, "a"), noise(64, "b"), noise(18) + "=="]
TOKENS = {
    "openai": "sk" + "-proj-" + noise(20) + "_" + noise(40),
    "anthropic": "sk" + "-ant-api03-" + noise(90),
    "deepseek": "sk" + "-" + noise(32, letters="0123456789abcdef"),
    "google": "AI" + "za" + noise(35),
    "groq": "gs" + "k_" + noise(52),
    "hugging-face": "hf" + "_" + noise(34, letters=string.ascii_letters),
    "github": TOKEN,
    "github-fine-grained": "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gitlab": "gl" + "pat-" + noise(20),
    "aws": "AK" + "IA" + noise(16, letters=string.ascii_uppercase + "234567"),
    "slack": "xo" + "xb-" + noise(12, letters=string.digits) + "-" + noise(24),
    "slack-webhook": "hooks.slack" + ".com/services/T0123/B0456/" + noise(24),
    "stripe": "sk" + "_live_" + noise(24),
    "jwt": ".".join(["ey" + "J" + noise(30), "ey" + "J" + noise(50), noise(43)]),
}
