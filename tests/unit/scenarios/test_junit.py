from pathlib import Path
from xml.etree.ElementTree import fromstring

from bosal.testing.scenarios.record import Problem, Result
from bosal.testing.scenarios.report import as_xml

AWKWARD = "<a b='c'>&\"]]>\x00\x1b\x0b\ud800\ufffe\uffff é"


def test_any_text_gives_valid_xml():
    results = [
        Result("fine", Path("a.yaml"), 1),
        Result(AWKWARD, Path(AWKWARD), 2, (Problem(AWKWARD, AWKWARD, 3),)),
        Result("broken", Path("c.yaml"), 1, error=AWKWARD),
    ]

    (suite,) = fromstring(as_xml(results, 1.5))

    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[fault.tag for fault in case] for case in suite] == [[], ["failure"], ["error"]]
    assert suite[1].get("name").startswith("<a b='c'>&\"]]>")
    assert "expected  <a b='c'>" in suite[1][0].text
