from tests.support.pages import PAGES, broken_links, links_of, name_of


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    assert [fault for page in PAGES for fault in broken_links(page)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        reached += {target for _, target, _ in links_of(page) if target in PAGES} - set(reached)

    assert [name_of(page) for page in PAGES if page not in reached] == []


def test_a_broken_link_is_named_with_its_line(tmp_path):
    (tmp_path / "b.md").write_text("# The `--json` flag, again\n## Twice\n## Twice\n```\n# Code\n```\n")
    (page := tmp_path / "a.md").write_text(
        "# Top\n[a](#top) [b](b.md#the---json-flag-again) [c](b.md#twice-1) [d](https://example.invalid) `[e](e)`\n"
        "[f](b.md#code)\n\n| Table |\n|---|\n| ![g](g.svg) [h](#end) |\n"
    )

    assert list(broken_links(page)) == [
        "a.md:3: b.md has no heading #code.",
        "a.md:7: There is no g.svg.",
        "a.md:7: a.md has no heading #end.",
    ]
