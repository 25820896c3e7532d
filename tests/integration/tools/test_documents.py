import json
from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from bosal.workspace import pdf

PLOT = {"output_type": "display_data", "data": {"image/png": "QUFB" * 500, "text/plain": ["<Figure>"]}, "metadata": {}}


def code(name, source, *outputs):
    cell = {"cell_type": "code", "execution_count": 1, "id": name, "metadata": {}, "outputs": list(outputs)}
    return cell | {"source": source.splitlines(keepends=True)}


def printed(text):
    return {"name": "stdout", "output_type": "stream", "text": text.splitlines(keepends=True)}


def notebook(*cells, **layout):
    whole = {"cells": list(cells), "metadata": {"kernel": "python3"}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, **{"indent": 1, "ensure_ascii": False} | layout) + "\n"


FIRST = code("a", 'total = 1\nprint("total = 1 é")', printed("total = 1 é\n"))
SECOND = code("b", "plot(total)\n", PLOT)


async def test_a_notebook_reads_as_its_cells_and_short_outputs(project):
    failure = {"output_type": "error", "ename": "E", "evalue": "", "traceback": ["\x1b[31mKeyError\x1b[0m: 1"]}
    project.write("n.ipynb", notebook(FIRST, SECOND, code("c", "run()", printed("line\n" * 500), failure)))

    async with project.tools() as tools:
        result = await tools.read(path="n.ipynb")

    assert [row.partition("\t")[2] for row in result.text.split("\n")] == [
        *("[Cell 1: code]", "total = 1", 'print("total = 1 é")', "[Output]", "> total = 1 é"),
        *("[Cell 2: code]", "plot(total)", "", "[Output]", "> <Figure>", "> [image/png, not shown]"),
        *("[Cell 3: code]", "run()", "[Output]", *["> line"] * 10, "> [481 lines left out]", *["> line"] * 9),
        "> KeyError: 1",
    ]


@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        (
            '1\nprint("',
            'int("1")\nprint("\\t',
            [code("a", 'total = int("1")\nprint("\\ttotal = 1 é")', *FIRST["outputs"]), SECOND],
        ),
        ("1 é", "2", [code("a", 'total = 1\nprint("total = 2")', *FIRST["outputs"]), SECOND]),
        ("[Output]\n> total = 1 é\n", "", [FIRST | {"execution_count": None, "outputs": []}, SECOND]),
        ('[Cell 1: code]\ntotal = 1\nprint("total = 1 é")\n[Output]\n> total = 1 é\n', "", [SECOND]),
        (
            "[Cell 2: code]",
            "[Cell new: code]\nx\n[Cell 2: code]",
            [FIRST, code("cell-3", "x") | {"execution_count": None}, SECOND],
        ),
        ('"id": "b"', '"id": "z"', [FIRST, SECOND | {"id": "z"}]),
    ],
    ids=["quotes", "also-in-output", "clear-output", "delete-cell", "new-cell", "json"],
)
async def test_an_edit_quoted_from_that_view_changes_only_what_it_names(project, old, new, cells):
    project.write("n.ipynb", notebook(FIRST, SECOND))

    async with project.tools() as tools:
        result = await tools.edit(path="n.ipynb", old_string=old, new_string=new)

    assert (result.status, project.read("n.ipynb").decode()) == ("ok", notebook(*cells))


@pytest.mark.parametrize(
    "saved",
    [
        lambda *cells: notebook(*cells, indent="\t", ensure_ascii=True),
        lambda *cells: notebook(*cells, indent=None, separators=(",", ":")).rstrip(),
        lambda *cells: "\ufeff" + notebook(*cells).replace("\n", "\r\n"),
    ],
    ids=["escaped", "one-line", "windows"],
)
async def test_a_patch_quoted_from_that_view_keeps_the_notebooks_layout(project, saved):
    project.write("N.IPYNB", saved(FIRST, SECOND).encode())

    async with project.tools() as tools:
        await tools.apply_patch(
            patch='*** Begin Patch\n*** Update File: N.IPYNB\n-plot(total)\n+plot("x")\n*** End Patch'
        )

    assert project.read("N.IPYNB").decode() == saved(FIRST, code("b", 'plot("x")\n', PLOT))


async def test_what_would_spoil_a_notebook_is_refused(project):
    long = "a()\nb()\nc()\nd()\ne()"
    project.write("n.ipynb", before := notebook(FIRST, SECOND, code("c", long)))
    edits = [
        ("<Figure>", "<Plot>", "not changed or moved"),
        ("[Cell 2: code]\n", "", "not changed or moved"),
        ("[Cell 1: code]\n", "", "above the first cell"),
        ("[Cell 2: code]", "[Cell 2: code]\nx\n[Cell 2: code]", "Do not renumber"),
        ("total", "sum", "3 places, at lines 2, 3, 7"),
        (long, "a()\n# ... rest of the code unchanged ...", "left out"),
    ]

    async with project.tools() as tools:
        await tools.read(path="n.ipynb")
        results = [await tools.edit(path="n.ipynb", old_string=old, new_string=new) for old, new, _ in edits]
        results.append(await tools.write(path="n.ipynb", content=notebook(FIRST)))

    for result, said in zip(results, [*(each[2] for each in edits), "shows only the text"], strict=True):
        assert (result.status, said in result.text) == ("failed", True), result.text
    assert project.read("n.ipynb").decode() == before


async def test_a_secret_in_a_notebook_is_masked_even_where_it_is_cut_and_survives_an_edit(project):
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    output = printed(f"{'x' * 280} {key}")
    project.write("n.ipynb", notebook(code("a", f'log_in("{key}")', output)))

    async with project.tools() as tools:
        shown = (await tools.read(path="n.ipynb")).text
        line = shown.split("\n")[1].partition("\t")[2]
        await tools.edit(path="n.ipynb", old_string=line, new_string=f"me = {line}")

    assert key[:10] not in shown
    assert project.read("n.ipynb").decode() == notebook(code("a", f'me = log_in("{key}")', output))


def document(*pages, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

    writer = PdfWriter()
    font = table(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(200, 200)
        if text:
            (stream := DecodedStreamObject()).set_data(f"BT /F 12 Tf 9 99 Td ({text}) Tj ET".encode())
            page[NameObject("/Resources")] = table(Font=table(F=font))
            page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file := BytesIO())
    return file.getvalue()


async def test_a_pdf_reads_as_text_by_page_and_in_parts(project):
    project.write("a.pdf", document("One", "", "Three"))

    async with project.tools() as tools:
        start, rest = await tools.read(path="a.pdf", limit=2), await tools.read(path="a.pdf", offset=3)

    assert start.text == "1\t[Page 1 of 3]\n2\tOne\n[Lines 1-2 of 6. For more, use offset=3.]"
    assert rest.text == "3\t[Page 2 of 3]\n4\t[No text. It may be a scan.]\n5\t[Page 3 of 3]\n6\tThree"


async def test_a_pdf_too_long_for_the_time_gives_its_first_pages_and_says_so(project, monkeypatch):
    monkeypatch.setattr(pdf, "SECONDS_FOR_PAGES", 0)
    project.write("a.pdf", document("First", "Second"))

    async with project.tools() as tools:
        result = await tools.read(path="a.pdf")

    assert result.text.endswith("First\n3\t[There was no time for the later pages. Take them with pdftotext -f 2.]")


@pytest.mark.parametrize(
    ("make", "seconds", "said"),
    [
        (lambda: document(""), 30, "no text, such as a scan"),
        (lambda: document("One", password="open"), 30, "is encrypted"),
        (lambda: document("One")[:200], 30, "damaged or cut short"),
        (lambda: document("Slow" * 10**6), 0, "takes over 0 s"),
    ],
    ids=["scan", "encrypted", "broken", "slow"],
)
async def test_a_pdf_that_cannot_be_read_says_why(project, monkeypatch, make, seconds, said):
    monkeypatch.setattr(pdf, "SECONDS", seconds)
    project.write("a.pdf", make())

    async with project.tools() as tools:
        result = await tools.read(path="a.pdf")

    assert (result.status, said in result.text) == ("failed", True), result.text
