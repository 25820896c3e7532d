import json
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bosal.core.entries import Prefix, Reply, ToolResult, UserMessage
from bosal.core.messages import Image, Reasoning, ToolCall, ToolSpec
from bosal.secrets import variables
from bosal.secrets.events import masked
from bosal.secrets.values import Secrets, Stream
from tests.support.secrets import KEY_LINES, PLAIN, TOKEN, TOKENS, armoured, leaks, noise, untagged

URL = "postgres://app:{}@db.internal:5432/shop"


def knowing(*values, salt=b"salt"):
    secrets = Secrets(lambda: salt)
    for value in values:
        secrets.add(value)
    return secrets


@pytest.mark.parametrize("vendor", TOKENS)
def test_a_token_is_masked_by_its_shape_wherever_a_word_can_start(vendor):
    places = '{0} KEY="{0}" one\\n{0}, ?q=Bearer%20{0}&x 键{0}'

    assert untagged(knowing().mask(places.format(TOKENS[vendor]))) == places.format("[secret]")


@pytest.mark.parametrize("password", ["hunter2", "p@ss:w0rd!", noise(30)])
def test_only_the_password_of_a_url_is_masked(password):
    assert untagged(knowing().mask(URL.format(password))) == URL.format("[secret]")


@pytest.mark.parametrize("line", ["aws_secret_access_key = {}", '"SecretAccessKey": "{}",', "AWS_SECRET_ACCESS_KEY={}"])
def test_an_aws_secret_key_is_masked_by_the_name_before_it(line):
    assert untagged(knowing().mask(line.format(noise(40)))) == line.format("[secret]")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", '\\n" +\n    "', "\n  > "])
def test_a_private_key_is_masked_line_by_line(newline):
    assert untagged(knowing().mask(armoured(KEY_LINES, newline))) == armoured(["[secret]"] * 3, newline)


@pytest.mark.parametrize(
    "code",
    [
        "pip install sk-learn sk-learn-contrib-lightning-extras",
        '<div class="sk-toggleable__label-arrow sk-estimator-id-12345">',
        f"task-{noise(32)} disk-{noise(24)}",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        f'"integrity": "sha512-{noise(20)}AIza{noise(35)}=="',
        "/usr/lib/python3.11/site-packages/hf_transfer/npm_config_registry_override_for_tests.py",
        "ASIAN_MARKETS ASIAPACIFIC xoxb-your-token",
        "sk-" + "x" * 40,
        "AK" + "IA" + "IOSFODNN7EXAMPLE",
        "http://localhost:8080?to=me@example.com ssh://git@host:22/repo docker://app:v1.2@sha256:00ff",
        *map(URL.format, ["${PASSWORD}", "$PW", "{password}", "%s", "password", "postgres", "<secret>", "****"]),
        armoured(["…"]).replace("-----END", "if line.startswith(header):\n-----END"),
        f"-----BEGIN CERTIFICATE-----\n{noise(64)}\n-----END CERTIFICATE-----",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert knowing(PLAIN).mask(code) == code


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("twelve-chars", "xtwelve-charsx", "x[secret]x"),
        (PLAIN, f"A={PLAIN[:16]}\nB={PLAIN[:14]}", "A=[secret]\nB=[secret]"),
        (f"django-insecure-{PLAIN}", "starts with django-insecure-\n", "starts with django-insecure-\n"),
        ("eleven-char", "eleven-char", "eleven-char"),
        ("your-api-key-here", "your-api-key-here", "your-api-key-here"),
        ('a"quoted\\value', json.dumps('a"quoted\\value'), '"[secret]"'),
        ("the first line\nthe second line", "the first line\nthe second line", "[secret]\n[secret]"),
        (TOKEN[-6:] + "-and-more", TOKEN + "-and-more", "[secret]"),
    ],
)
def test_a_known_value_is_masked(value, text, expected):
    assert untagged(knowing(value).mask(text)) == expected


@pytest.mark.parametrize(
    "layout",
    [
        "DB_PASS={}",
        "./a/.env:3:DB_PASS = '{}'",
        '{{"DB_PASS": "{}", "a": 1}}',
        '{{\\"DB_PASS\\":\\"{}\\"}}',
        "  - DB_PASS: {}\r\n",
        'declare -x DB_PASS="{}"',
        "[('DB_PASS', '{}')]",
        "[DB_PASS] => {}",
        "DB_PASS        {}",
    ],
)
def test_a_short_word_is_masked_beside_its_name_and_nowhere_else(layout):
    secrets = knowing()
    secrets.add("postgres", "DB_PASS")

    masked_text = secrets.mask(f"{layout.format('postgres')} image: postgres, DB_PASS=postgresql")

    assert untagged(masked_text) == f"{layout.format('[secret]')} image: postgres, DB_PASS=postgresql"


@pytest.mark.parametrize(
    ("name", "value", "source"),
    [
        ("password", "password", "password = password"),
        ("DB_PASSWORD", "password", "DB_PASSWORD = password"),
        ("token", "str", "token: str"),
        ("token", "secret", "def sign(token, secret):"),
        ("AUTH", "true", "AUTH=true"),
        ("API_KEY", "3000", "API_KEY=3000"),
        ("DB_PASSWORD", "password123", 'log_in("ada", "password123")'),
        ("DB_PASSWORD", "dev_secret", "dev_secret = load()"),
        ("DB_PASSWORD", "a1b2c3", "commit 0fa1b2c3d4"),
    ],
)
def test_a_short_value_leaves_ordinary_source_alone(name, value, source):
    secrets = knowing()
    secrets.add(value, name)

    assert secrets.mask(source) == source


@pytest.mark.parametrize("offset", range(7))
def test_a_value_is_found_among_very_many(offset):
    secrets = knowing(*(noise(12, seed) for seed in range(100)))

    assert untagged(secrets.mask("." * offset + noise(12, 50))) == "." * offset + "[secret]"


def test_a_placeholder_depends_on_the_value_and_the_salt_alone():
    by_shape, by_value = knowing().mask(TOKEN), knowing(PLAIN, TOKEN).mask(TOKEN)
    others = knowing().mask(TOKENS["aws"]), knowing(salt=b"other").mask(TOKEN)

    assert by_shape == by_value
    assert by_shape not in others


PIECES = [
    PLAIN,
    PLAIN[:9],
    PLAIN[:15],
    *TOKENS.values(),
    URL.format("hunter2"),
    armoured(KEY_LINES),
    "http://a:80",
    "ta",
    "sk-",
]
PIECES += [
    f"aws_secret_access_key = {noise(40)}",
    "DB_PASS=postgres",
    '"DB_PASS":  "',
    "postgres",
    "s3cr3t",
    "Tr0ub4dor",
]
TEXTS = st.lists(st.sampled_from([*PIECES, " ", " ", "\n", "\\n", "%20", "-", "é", "."]), max_size=10).map("".join)


@example(f"task-{TOKENS['deepseek']} disk-{noise(24)}", range(2000))
@given(TEXTS, st.lists(st.integers(0, 400)) | st.just(range(2000)))
def test_a_stream_is_masked_as_its_whole_text_is_wherever_it_is_split(text, cuts):
    secrets = knowing(PLAIN, "s3cr3t", "Tr0ub4dor")
    secrets.add("postgres", "DB_PASS")
    stream = Stream(secrets)

    pieces = [stream.feed(text[start:end]) for start, end in pairwise([0, *sorted(cuts), None])]

    assert "".join(pieces) + stream.flush(cut=False) == secrets.mask(text)


@given(st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_masking_again_changes_nothing_and_lines_keep_their_numbers(text):
    secrets = knowing(PLAIN)

    once = secrets.mask(text)

    assert (secrets.mask(once), once.count("\n")) == (once, text.count("\n"))


@pytest.mark.parametrize("secret", [PLAIN, TOKEN], ids=["known", "shaped"])
def test_a_stream_that_is_read_in_the_middle_of_a_secret_shows_neither_half(secret):
    stream = Stream(knowing(PLAIN))

    shown = stream.feed(f"is {secret[:20]}") + stream.flush() + stream.feed(f"{secret[20:]} ok\n")

    assert untagged(shown) == "is [secret][secret] ok\n"


def test_a_stream_does_not_hold_back_an_endless_word():
    assert Stream(knowing()).feed("eyJ" + "a" * 50_000) == "eyJ" + "a" * 50_000


def test_every_text_of_an_entry_is_masked():
    result = ToolResult("1", "shell", "ok", PLAIN, {"a": [{PLAIN: TOKEN}]}, (PLAIN,), f"+{TOKEN}")

    safe = repr(masked(result, knowing(PLAIN)))

    assert (safe.count("[secret:"), leaks(PLAIN, safe), leaks(TOKEN, safe)) == (5, [], [])


@pytest.mark.parametrize(
    "entry", [UserMessage("Look", (Image("image/png", f"ab/{TOKEN}"),)), Prefix({}, (ToolSpec("t", TOKEN, {}),))]
)
def test_images_and_tool_definitions_stay_as_they_are(entry):
    assert masked(entry, knowing()) == entry


@pytest.mark.parametrize(
    ("text", "echo", "kept"),
    [("Fine.", {"signature": "c2ln"}, True), (TOKEN, {"signature": "c2ln"}, False), ("", {"text": [TOKEN]}, False)],
    ids=["clean", "in-text", "in-echo"],
)
def test_a_signature_is_kept_untouched_or_dropped(text, echo, kept):
    (part,) = masked(Reply("m", (Reasoning(text, echo),)), knowing()).parts

    assert part.echo == (echo if kept else None)


def test_masked_arguments_are_still_json():
    call = ToolCall("1", "write", json.dumps({"content": armoured(KEY_LINES)}))

    arguments = masked(call, knowing()).arguments

    assert json.loads(untagged(arguments)) == {"content": armoured(["[secret]"] * 3)}


def test_secret_names_are_told_from_names_about_secrets():
    secret = ["API_KEY", "GH_TOKEN", "PGPASSWORD", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "db.pass"]
    others = ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "TOKEN_URL", "PUBLIC_KEY"]

    assert list(filter(variables.is_secret_name, secret + others)) == secret


def test_an_env_file_is_read_as_programs_read_it():
    text = '# A=no\nexport B=one # why\nC = \'two #2\'\nD="three\nlines"\nE="a\\nb"\nF=\nG=x#y'

    found = dict(variables.assignments(text))

    assert found == {"B": "one", "C": "two #2", "D": "three\nlines", "E": "a\nb", "F": "", "G": "x#y"}
