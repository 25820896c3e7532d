import codecs
import os
import stat

import pytest

from bosal.core.errors import UsageError
from bosal.testing.script import call

ENCODED = {
    "utf-8 with a mark": lambda line: codecs.BOM_UTF8 + f"{line}\ncafé\n".encode(),
    "cp1252": lambda line: f"{line}\ncafé\n".encode("cp1252"),
    "gbk": lambda line: f"{line}\n# 中文\n".encode("gbk"),
    "shift-jis": lambda line: f"{line}\n# ソ表\n".encode("cp932"),
    "utf-16": lambda line: f"{line}\r\ncafé\r\n".encode("utf-16"),
    "a stray byte": lambda line: f"{line}\né ".encode() + b"\xff\n",
    "an unknown encoding": lambda line: f"{line}\n".encode() + b"\x81\xff\x8d\x90\xfe\n",
}


async def test_read_numbers_lines_and_says_how_to_get_more(project):
    project.write("a", "one\r\ntwo\r\nthree\r\nfour")

    async with project.tools() as tools:
        middle, end = await tools.read(path="a", offset="2", limit=2), await tools.read(path="a", offset=4, limit=None)

    assert middle.text == "2\ttwo\n3\tthree\n[Lines 2-3 of 4. For more, use offset=4.]"
    assert end.text == "4\tfour"


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        ("", "[The file is empty.]"),
        ("x\n" * 5000, "[Lines 1-2000 of 5,000. For more, use offset=2001.]"),
        (("🙂" * 1000 + "\n") * 50, "[Lines 1-12 of 50. For more, use offset=13.]"),
        ("🙂" * 500_000, "🙂… [cut from 500,000 characters; grep or the shell can show the rest]"),
    ],
    ids=["empty", "many lines", "many bytes", "one long line"],
)
async def test_read_is_capped_and_states_the_cut(project, content, ending):
    project.write("a", content)

    async with project.tools() as tools:
        result = await tools.read(path="a")

    assert result.text.endswith(ending)
    assert len(result.text.encode()) < 51_000


@pytest.mark.parametrize(
    ("request_", "advice"),
    [
        (call("read", path="readme.md"), "Did you mean README.md?"),
        (call("read", path="no/such"), "Use find"),
        (call("read", path="caf\ufffd"), "Reach it in the shell"),
        (call("read", path="."), "is a folder. Use find"),
        (call("read", path="pipe"), "pipe or socket"),
        (call("read", path="image"), "binary file of 4 bytes"),
        (call("read", path="huge"), "over the limit of 32 MiB. Use grep"),
        (call("read", path="loop"), "Check the path"),
        (call("read", path="README.md", offset=9), "only 1 line. Use a smaller offset"),
        (call("read", path=" "), "Give a path"),
        (call("read", path="a\0b"), "Give a path"),
        (call("read", path="x" * 5000), "Check the path"),
        (call("edit", path="new", old_string="", new_string="b"), "does not exist"),
        (call("write", path="new/", content=""), "names a folder"),
        (call("write", path="pipe", content=""), "pipe or socket"),
        (call("write", path="README.md/a", content=""), "Check the path"),
        (call("write", path="README.md", content=""), "you have not read it"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.name,
)
async def test_a_wrong_path_fails_with_what_to_do(project, request_, advice):
    project.write("README.md", "hello\n")
    project.write("image", b"\x89\0\1\2")
    os.truncate(project.write("huge", ""), 5 << 30)
    os.mkfifo(project.root / "pipe")
    (project.root / "loop").symlink_to("loop")

    async with project.tools() as tools:
        (result,) = await tools.reply(request_)

    assert result.status == "failed"
    assert advice in result.text


async def test_write_stores_text_literally_and_makes_folders(project):
    async with project.tools() as tools:
        result = await tools.write(path="a/b/c.py", content='print("a\\nb")')

    assert project.read("a/b/c.py") == rb'print("a\nb")'
    assert result.text == "Created a/b/c.py (1 line)."


@pytest.mark.parametrize("encoded", ENCODED.values(), ids=ENCODED)
async def test_an_edit_leaves_every_other_byte_as_it_was(project, encoded):
    project.write("a", encoded("x = 1"))

    async with project.tools() as tools:
        result = await tools.edit(path="a", old_string="x = 1", new_string="x = 22")

    assert project.read("a") == encoded("x = 22")
    assert result.text == "Changed a (+1 -1)."
    assert result.diff.encode().count(b"x = 22") == 1


@pytest.mark.parametrize("codec", ["utf-8-sig", "cp1252", "utf-16"])
async def test_write_keeps_the_encoding_and_line_endings(project, codec):
    project.write("a", "café\r\n".encode(codec))

    async with project.tools(encodings={"a": "latin1"}) as tools:  # A mark comes first.
        await tools.read(path="a")
        await tools.write(path="a", content="thé\nçà\n")

    assert project.read("a") == "thé\r\nçà\r\n".encode(codec)


@pytest.mark.parametrize(("label", "codec"), [("GBK", "gbk"), ("euc-jp", "euc_jp"), ("shift_jis", "cp932")])
async def test_files_are_read_changed_and_made_in_the_encoding_set_for_their_glob(project, label, codec):
    project.write("old/deep/a.c", "// 日本\r\n".encode(codec))

    async with project.tools(encodings={"old/**/*.c": label}) as tools:
        shown = await tools.read(path="old/deep/a.c")
        await tools.edit(path="old/deep/a.c", old_string="日本", new_string="日本 中文")
        found = await tools.grep(pattern="中文")
        refused = await tools.edit(path="old/deep/a.c", old_string="中文", new_string="🙂")
        for name in ("old/b.c", "b.c"):
            await tools.write(path=name, content="中文")

    assert (shown.text, found.text) == ("1\t// 日本", "old/deep/a.c:1:// 日本 中文")
    assert f"encoded as {codec}, which has no '🙂'" in refused.text
    assert project.read("old/deep/a.c") == "// 日本 中文\r\n".encode(codec)
    assert (project.read("old/b.c"), project.read("b.c")) == ("中文".encode(codec), "中文".encode())


async def test_a_file_that_its_codec_would_respell_is_not_changed(project):
    project.write("a", b"x \x87\x90")

    async with project.tools(encodings={"a": "shift_jis"}) as tools:
        result = await tools.edit(path="a", old_string="x", new_string="y")

    assert "would not keep all its other bytes" in result.text
    assert project.read("a") == b"x \x87\x90"


@pytest.mark.parametrize("label", ["gkb", "utf-16", "replacement"])
def test_an_encoding_that_cannot_serve_is_refused_at_the_start(project, label):
    with pytest.raises(UsageError, match="gbk, shift_jis"):
        project.setup(encodings={"*.c": label})


async def test_a_secret_with_a_stray_byte_is_masked_however_it_is_shown(project):
    project.write(".env", b"DB_PASSWORD=correct-h\xf6rse-battery\n")
    project.write("a", b"correct-h\xf6rse-battery\n")
    project.write("b", b"correct-h\xf6rse-battery\n")

    async with project.tools(encodings={"b": "latin1"}, mode="full") as tools:
        shown = [await tools.read(path="a"), await tools.read(path="b"), await tools.shell(command="cat a")]

    assert [(each.status, "battery" in each.text) for each in shown] == [("ok", False)] * 3


@pytest.mark.parametrize(
    ("data", "old", "new", "reason"),
    [
        (b"x caf\xe9\n", "x", "你", "'你' might be stored wrongly"),
        (b"caf\xe9\n", "caf\ufffd", "café", "[encodings]"),
        ("x é\n".encode() + b"\xff", "x", "é", "[encodings]"),
        ("# ソ\n".encode("cp932"), "\\", "/", "might cut one of its characters"),
        ("x 日本語\n".encode("euc-jp"), "x", "設定", '[encodings] "a" = '),
        ("é\nx".encode() + b"\xff\n", "x\ufffd", "y\ufffd", "would destroy that byte"),
    ],
)
async def test_text_that_cannot_be_stored_faithfully_is_refused(project, data, old, new, reason):
    project.write("a", data)

    async with project.tools() as tools:
        result = await tools.edit(path="a", old_string=old, new_string=new)

    assert reason in result.text
    assert project.read("a") == data


async def test_the_diff_shown_is_the_change_on_disk(project):
    project.write("a", "say(“hi”)  \n\tx = 1\nnext\n")

    async with project.tools() as tools:
        result = await tools.edit(path="a", old_string='say("hi")\n    x = 1\n', new_string='say("hi")\n    x = 2')

    assert project.read("a").decode() == "say(“hi”)  \n\tx = 2\nnext\n"
    assert result.diff == "@@ -1,3 +1,3 @@\n say(“hi”)  \n-\tx = 1\n+\tx = 2\n next\n"


@pytest.mark.parametrize("mode", [0o755, 0o600, 0o2775])
async def test_mode_and_group_survive(project, mode):
    path = project.write("run.sh", "a\n")
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown(path, -1, group)
    path.chmod(mode)

    async with project.tools() as tools:
        await tools.read(path="run.sh")
        await tools.edit(path="run.sh", old_string="a", new_string="b")
        await tools.write(path="run.sh", content="c\n")

    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == ("c\n", mode, group)
    assert os.listdir(project.root) == ["run.sh"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
async def test_a_link_stays_a_link_and_its_target_changes(project, link):
    link(project.write("target", "a long line\n"), project.root / "link")

    async with project.tools() as tools:
        await tools.read(path="link")
        await tools.edit(path="link", old_string="a long", new_string="a longer")
        await tools.write(path="link", content="short\n")

    assert project.read("target") == b"short\n"
    assert (project.root / "link").samefile(project.root / "target")


async def test_a_failed_save_leaves_the_file_whole(project, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    project.write("a", "old\n")
    monkeypatch.setattr(os, "fsync", no_space)

    async with project.tools() as tools:
        result = await tools.edit(path="a", old_string="old", new_string="new")

    assert "No space left on device. It is unchanged." in result.text
    assert (project.read("a"), os.listdir(project.root)) == (b"old\n", ["a"])


@pytest.mark.parametrize("edits_first", [False, True])
async def test_a_file_that_the_user_changed_is_overwritten_only_after_another_read(project, edits_first):
    project.write("a", "one\n")

    async with project.tools() as tools:
        await tools.read(path="a")
        project.write("a", "one\nthe user's\n")
        if edits_first:
            await tools.edit(path="a", old_string="one", new_string="1")
        refused, kept = await tools.write(path="a", content="new\n"), project.read("a")
        await tools.read(path="a")
        await tools.write(path="a", content="new\n")

    assert "has changed since you read it. Nothing was written. Read it" in refused.text
    assert kept.endswith(b"the user's\n")
    assert project.read("a") == b"new\n"


async def test_a_touch_and_the_models_own_changes_do_not_make_a_file_stale(project):
    async with project.tools() as tools:
        await tools.write(path="a", content="one\n")
        await tools.edit(path="./a", old_string="one", new_string="two")
        os.utime(project.root / "a", (1, 1))
        await tools.write(path=str(project.root / "a"), content="three\n")

    assert project.read("a") == b"three\n"


async def test_edits_in_one_reply_land_in_call_order(project):
    project.write("a", "1\n2\n3\n")
    steps = [("1", "one"), ("3", "three"), ("missing", "x"), ("one", "uno")]

    async with project.tools() as tools:
        results = await tools.reply(*(call("edit", path="a", old_string=old, new_string=new) for old, new in steps))

    assert [result.status for result in results] == ["ok", "ok", "failed", "ok"]
    assert project.read("a") == b"uno\n2\nthree\n"
