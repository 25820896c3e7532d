import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.encoding import detect, read_text

CHINESE = "这个函数用于读取配置文件，如果文件不存在就返回默认值。请不要修改下面的代码，否则程序可能无法正常运行。"
KOREAN = "이 함수는 설정 파일을 읽고 파일이 없으면 기본값을 반환합니다. 아래 코드를 수정하지 마십시오."


@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("utf-8", "café 你好 🙂"),
        *(
            ("cp1252", words)
            for words in ["café", "Größe", "“quoted” — it’s 5 €…", "ação à é", "©®", "«été»", "þýðing"]
        ),
        *(("gbk", words) for words in ["中", "你好", "中文注释", "联通", "谢谢你", "配置文件", CHINESE * 2]),
        *(("cp932", words) for words in ["テスト", "ソ", "こんにちは", "日本語", "設定ファイルを読む", "表示"]),
        *(("cp1251", words) for words in ["Привет, мир", "Настройки программы", "читать файл настроек"]),
        ("cp949", KOREAN * 2),
        ("cp949", "설정 파일을 읽습니다"),
        ("cp1252", "»Öl« ¦ Größe »%s«"),
        ("big5", "這個函數用於讀取設定檔"),
    ],
)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(codec, words):
    text = f"# {words}\nx = 1\n"

    assert read_text(text.encode(codec)) == text


@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
    ],
)
def test_marks_and_wide_encodings_are_recognised(mark, codec):
    assert read_text(mark + "name = café\r\nold mac\r".encode(codec)) == "name = café\nold mac\n"


@pytest.mark.parametrize("sound", ["café", "你好", "a — b"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\x92"])
def test_one_stray_byte_does_not_turn_utf8_into_something_else(sound, stray):
    assert read_text(sound.encode() + b"\nx" + stray + b"\n").startswith(f"{sound}\nx")


@pytest.mark.parametrize(
    ("data", "doubtful"),
    [
        (b"caf\xe9", False),
        ("中".encode("gbk"), True),
        ("안녕".encode("cp949"), True),
        ("テスト".encode("cp932"), False),
    ],
)
def test_a_guess_on_thin_evidence_is_marked_doubtful(data, doubtful):
    assert detect(data).doubtful == doubtful


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0" * 64, b"\x7fELF\2\1\1\0", b"\1\0\2\0\3\0"])
def test_binary_data_is_not_text(data):
    assert detect(data) is None


@pytest.mark.parametrize(("stray", "is_text"), [(b"\0", True), (b"\0" * 100, False), (b"\0\xff", False)])
def test_a_few_nul_bytes_in_sound_text_leave_it_text(stray, is_text):
    assert (detect(stray + "é".encode() * 5000) is not None) == is_text


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE]), st.binary(max_size=40))
def test_whatever_is_taken_for_text_encodes_back_to_the_same_bytes(mark, data):
    encoding = detect(mark + data)

    assert encoding is None or encoding.encode(encoding.decode(mark + data)) == mark + data
