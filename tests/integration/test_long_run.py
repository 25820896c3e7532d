from benchmarks.long_run import run


async def test_a_long_run_keeps_its_rule_and_its_handles_and_never_overflows(project, tmp_path):
    _, figures = await run(tmp_path, steps=90, window=12_000, prompts=2)

    assert (figures["overflows"], figures["rule kept"], figures["handles lost"]) == (0, True, 0)
    assert figures["compactions"] > figures["with a summary"] > 0
    assert figures["handles shown"] > 50
    assert figures["share that opens the next request"] > 0.85
