import pytest

from bosal.core.errors import ToolError
from bosal.net.address import is_private, parse


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (" HTTPS://Docs.Example.:443/A b?q=<é>#part\n", "https://docs.example/A%20b?q=%3C%C3%A9%3E"),
        ("docs.example/a@b", "https://docs.example/a@b"),
        ("docs.example:8443", "https://docs.example:8443/"),
        ("http://docs.example#@other.example", "http://docs.example/"),
        ("http://docs.example//other.example/a%2Fb", "http://docs.example//other.example/a%2Fb"),
        ("https://BÜCHER.example", "https://xn--bcher-kva.example/"),
        ("https://ｄｏｃｓ。example", "https://docs.example/"),
        ("https://%64ocs.example", "https://docs.example/"),
        *(
            (f"http://{odd}/", "http://127.0.0.1/")
            for odd in ("2130706433", "0x7F.1", "0177.0.0.1", "127.1.", "①②⑦.0.0.1")
        ),
        ("http://[::FFFF:7f00:1]/", "http://127.0.0.1/"),
        ("http://[0:0::01]:81/", "http://[::1]:81/"),
    ],
)
def test_a_url_has_one_spelling(written, url):
    assert str(parse(written)) == url


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("file:///etc/passwd", "only http and https"),
        ("data:text/plain,hi", "only http and https"),
        ("https://docs.example@other.example/", "no credentials"),
        ("https://docs.example\\@other.example/", "no credentials"),
        ("https://docs.example\\.other.example/", "not a valid name"),
        ("https://docs.example%2f.other.example/", "not a valid name"),
        ("https://*.example/", "not a valid name"),
        ("https://docs.example../", "not a valid name"),
        ("https://docs.example/a\r\nCookie: b", "control character"),
        ("http://999.0.0.1/", "not a valid address"),
        ("http://[fe80::1%25eth0]/", "network interface"),
        ("http://docs.example:99999/", "Port out of range"),
        ("", "no host"),
    ],
)
def test_a_url_that_could_be_read_two_ways_or_not_at_all_is_refused(written, cause):
    with pytest.raises(ToolError, match=cause):
        parse(written)


def test_only_an_ordinary_internet_address_is_not_private():
    four = "0.0.0.0 127.9.9.9 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 192.0.0.192 168.63.129.16"
    six = ":: ::1 fe80::1%2 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"
    public = ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]

    addresses = [*four.split(), *six.split(), "224.0.1.1", "255.255.255.255", *public]

    assert [each for each in addresses if not is_private(each)] == public
