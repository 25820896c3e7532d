import json
from base64 import b64decode, b64encode
from io import BytesIO
from itertools import pairwise
from random import Random

import PIL.Image
import pytest

from bosal.context.handles import handle
from bosal.context.projection import project as request_for
from bosal.context.tokens import tokens
from bosal.core import images
from bosal.core.entries import Compaction, Reply, ToolResult, UserMessage
from bosal.core.events import Notice
from bosal.core.messages import Image, ToolCall
from bosal.core.request import Request
from bosal.mcp.tools import of_call
from bosal.providers.dialects import dialect as wire
from bosal.session.interface import Prompt
from bosal.testing.fake import FakeProvider
from bosal.testing.routes import BASE_URL, route
from bosal.testing.script import Raw, Refuse, Say, call
from tests.support.images import THREE_BY_TWO, png
from tests.support.providers import ask_fake, each_dialect, extends, history, route_to

A, B = (b64encode(png(width)).decode() for width in (3, 4))


def look(*names):
    return Say(calls=[call("read", path=name) for name in names])


def carried(fake):
    """Which images each request held."""
    return ["A" * json.dumps(each).count(A) + "B" * json.dumps(each).count(B) for each in fake.requests]


def after_a_call(status, *attached):
    reply = Reply("custom/m", (ToolCall("c1", "shot", "{}"),))
    return Request("", (), (UserMessage("Go"), reply, ToolResult("c1", "shot", status, "Here.", images=attached)))


@pytest.fixture
def pictures(project):
    project.write("a.png", png(3))
    project.write("b.png", png(4))


@pytest.mark.parametrize(("kind", "data"), THREE_BY_TWO)
async def test_an_image_is_known_by_its_content(project, kind, data):
    project.write("shot.txt", data)

    async with project.tools() as tools:
        result = await tools.read(path="shot.txt")

    assert result.images == (Image(f"image/{kind}", b64encode(data).decode()),)
    assert "3x2 pixels" in result.text


@pytest.mark.parametrize(("kind", "data"), THREE_BY_TWO)
def test_no_image_that_is_cut_short_passes(kind, data):
    for size in range(len(data)):
        with pytest.raises(ValueError, match=r"is not a PNG|cut short"):
            images.checked(data[:size])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (png().replace(b"IDATx", b"IDATy"), "damaged or cut short"),
        (png(9_000, 9_000, rows=1), "9000x9000 pixels, over the limit of 64 million"),
        (THREE_BY_TWO[1][1] + bytes(images.MAX_IMAGE_BYTES), "damaged, or cannot be scaled down"),
        (b"RIFF\0\0\0\0WAVEfmt ", "binary file"),
        (b"GIF89a is a format.", "1\tGIF89a is a format."),
    ],
    ids=["damaged", "bomb", "large", "sound", "text"],
)
async def test_what_no_model_would_take_as_an_image_is_not_sent_as_one(project, data, said):
    project.write("a.png", data)

    async with project.tools() as tools:
        result = await tools.read(path="a.png")

    assert said in result.text
    assert not result.images


def opened(image):
    return PIL.Image.open(BytesIO(b64decode(image.data)))


def saved(picture, kind, **options):
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "shown"),
    [
        ("RGB", "red", "webp", (255, 0, 0, 255)),
        ("P", (255, 0, 0), "gif", (255, 0, 0, 255)),
        ("LA", (0, 0), "png", (0, 0, 0, 0)),
        ("I;16", 0x8000, "png", (128, 128, 128, 255)),
        ("CMYK", (0, 0, 0, 255), "jpeg", (0, 0, 0, 255)),
    ],
)
async def test_a_wide_image_is_scaled_down_and_keeps_its_colours(project, mode, colour, kind, shown):
    project.write("a", saved(PIL.Image.new(mode, (9_000, 90), colour), kind, lossless=True))

    async with project.tools() as tools:
        result = await tools.read(path="a")

    assert result.text == "[a is an image of 9000x90 pixels, scaled down to 2000x20.]"
    assert opened(result.images[0]).convert("RGBA").getpixel((1_999, 19)) == shown


async def test_a_photo_stays_upright_and_a_heavy_screenshot_gets_lighter(project):
    (sideways := PIL.Image.Exif())[0x112] = 6
    project.write("photo", saved(PIL.Image.new("RGB", (4_000, 40)), "jpeg", exif=sideways))
    noise = PIL.Image.frombytes("RGB", (1_300, 1_000), Random(0).randbytes(3_900_000))
    project.write("shot", saved(noise, "png", compress_level=0))

    async with project.tools() as tools:
        photo, shot = [(await tools.read(path=name)).images[0] for name in ("photo", "shot")]

    assert opened(photo).size == (20, 2_000)
    assert images.checked(b64decode(shot.data)) == (Image("image/jpeg", shot.data), (1_300, 1_000))


async def test_the_users_images_and_a_servers_are_scaled_down_too(project, fake):
    project.write("wide.png", wide := png(4_000, 4))
    project.write("bomb.png", png(9_000, 9_000, rows=1))
    fake.play(Say("Seen."))

    async with project.session() as (session, events):
        await session.send(Prompt("See @wide.png and @bomb.png", (images.encoded("png", wide),)))
    text, served = of_call({"content": [{"type": "image", "data": b64encode(wide).decode()}]})

    assert [opened(each).size for each in (*events.of(UserMessage)[0].images, *served)] == [(2_000, 2)] * 3
    assert "Not attached: bomb.png is 9000x9000 pixels" in events.of(Notice)[-1].text
    assert text == "[Image 1: 4000x4 pixels, scaled down to 2000x2]"


@each_dialect
async def test_images_reach_the_model_and_requests_only_grow(project, fake, pictures, dialect):
    project.use(BASE_URL, dialect)
    fake.play(look("a.png", "absent", "b.png"), look("a.png"), Say("Seen."), Say("Still."))

    async with project.session() as (session, _):
        await session.prompt("Look")
    async with project.session(resume=session.id) as (session, _):
        await session.prompt("Again")

    assert carried(fake) == ["", "AB", "AAB", "AAB"]
    assert all(extends(later, earlier) for earlier, later in pairwise(fake.requests))


@pytest.mark.parametrize(
    ("dialect", "status", "place", "part"),
    [
        ("chat", "ok", ["content", 1], {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{A}"}}),
        ("responses", "ok", ["output", 1], {"type": "input_image", "image_url": f"data:image/png;base64,{A}"}),
        ("gemini", "ok", ["parts", 1], {"inlineData": {"mimeType": "image/png", "data": A}}),
        ("anthropic", "ok", ["content", 0, "content", 1, "source"], {"media_type": "image/png", "data": A}),
        ("anthropic", "failed", ["content", 2, "source"], {"media_type": "image/png", "data": A}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_dialect_puts_an_image_where_its_server_takes_one(dialect, status, place, part):
    found = history(wire(dialect).body(route_to(dialect), after_a_call(status, Image("image/png", A))))[-1]

    assert found.get("role", "user") == "user"
    for step in place:
        found = found[step]
    assert part.items() <= found.items()


async def test_a_tools_unfit_image_is_named_and_a_mislabelled_one_is_put_right(fake):
    fake.play(Say("Seen."))
    attached = Image("image/svg+xml", "PHN2Zy8+"), Image("image/png", "é?"), Image("image/jpeg", A)

    await ask_fake(fake, request=after_a_call("ok", *attached))

    result, shown = history(fake.requests[0])[-2:]
    assert result["content"].count("is not a PNG, JPEG, GIF or WebP image, so it is left out") == 2
    assert [part["image_url"]["url"] for part in shown["content"][1:]] == [f"data:image/png;base64,{A}"]


@pytest.mark.parametrize(
    "refusal",
    [Refuse(400, "Could not process image"), Refuse(500, "image input is not supported"), Refuse(422, "Bad content")],
    ids=lambda each: each.message,
)
async def test_an_image_that_the_server_rejects_even_alone_is_left_out_and_spares_the_others(
    project, fake, pictures, refusal
):
    fake.play(look("a.png"), look("b.png"), refusal, refusal, Say("Blind."), Say("Still."))

    async with project.session() as (session, events):
        ends = [await session.prompt("Look"), await session.prompt("Again")]

    assert [end.outcome for end in ends] == ["done", "done"]
    assert carried(fake) == ["", "A", "AB", "B", "A", "A"]
    assert "you have not seen" in json.dumps(fake.requests[4])
    assert extends(fake.requests[4], fake.requests[1])
    assert extends(fake.requests[5], fake.requests[4])
    assert sum("rejected an image" in notice.text for notice in events.of(Notice)) == 1


@each_dialect
@pytest.mark.parametrize(
    ("most", "steps", "complaint", "last_seen"),
    [
        (3, [[1], [2], [3], [4], [5]], "At most 3 image(s) may be provided", [3, 4, 5]),
        (3, [[1, 2, 3, 4, 5]], "Bad request", [3, 4, 5]),
        (1, [[1], [2, 3]], "Too many images", [3]),
        (20, [range(1, 21), [21], [22]], "image dimensions exceed max for many-image requests", [*range(3, 23)]),
    ],
    ids=["one-by-one", "at-once", "only-one", "many"],
)
async def test_a_server_that_caps_images_always_gets_the_newest(project, dialect, most, steps, complaint, last_seen):
    widths = [width for step in steps for width in step]
    for width in widths:
        project.write(f"{width}.png", png(width))
    fake, accepted = FakeProvider(*(look(*(f"{width}.png" for width in step)) for step in steps), Say("Seen.")), []

    def capped(method, path, headers, body):
        held = [width for width in widths if b64encode(png(width)) in body]
        if len(held) > most:
            return Raw([json.dumps({"error": {"message": complaint}}).encode()], 400)
        accepted.extend([held] * (method == "POST"))
        return fake.answer(method, path, headers, body)

    with route(capped) as url:
        project.use(url, dialect)
        async with project.session() as (session, events):
            end = await session.prompt("Look")

    assert (end.outcome, accepted[-1]) == ("done", last_seen)
    assert [held[-1] for held in accepted[1:]] == [step[-1] for step in steps]
    assert "only so many images" in json.dumps(fake.requests[-1])
    assert "you have not seen" not in json.dumps(fake.requests)
    assert sum("the oldest are left out" in notice.text for notice in events.of(Notice)) == 1


async def test_a_model_without_vision_gets_past_the_users_own_image(project, fake, pictures):
    fake.play(Refuse(404, "No endpoints found that support image input"), Say("Blind."), Say("Still."))

    async with project.session() as (session, _):
        await session.prompt("See @a.png")
        await session.prompt("Again")

    assert carried(fake) == ["A", "", ""]


async def test_an_image_is_not_blamed_for_an_error_that_comes_without_it_too(project, fake, pictures):
    fake.play(look("a.png"), Refuse(400, "No."), Refuse(400, "No."), Say("Seen."))

    async with project.session() as (session, _):
        ends = [await session.prompt("Look"), await session.prompt("Again")]

    assert [end.outcome for end in ends] == ["failed", "done"]
    assert carried(fake) == ["", "A", "", "A"]


async def test_images_fill_the_window_and_the_old_ones_are_set_aside_until_recalled(project, fake, pictures):
    project.environ["BOSAL_CONTEXT_WINDOW"] = "16000"
    for width in range(5, 13):
        project.write(f"{width}.png", png(width))
    fake.play(look("a.png"), *(look(f"{width}.png") for width in range(5, 13)), look("b.png"), Say("Seen."))

    async with project.session() as (session, events):
        await session.prompt("Look")
        first = events.of(ToolResult)[0]
        fake.play(Say(calls=[call("recall", handle=handle(first))]), Say("Back."))
        await session.prompt("Look at the first again")

    assert tokens(first) > 1_500
    assert not events.of(Compaction)[0].summarised
    assert [each.count("A") for each in carried(fake)[-3:]] == [0, 0, 1]
    assert f"recall {handle(first)}" in json.dumps(fake.requests[-1])


def test_a_result_goes_by_the_name_that_was_called():
    log = [UserMessage("Go"), Reply("m", (ToolCall("c1", "use_tool", "{}"),)), ToolResult("c1", "mcp__a__b", "ok", "x")]

    answer = history(wire("gemini").body(route_to("gemini"), request_for(log)))[-1]

    assert answer["parts"][0]["functionResponse"]["name"] == "use_tool"
