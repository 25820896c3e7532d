import json

from tests.live.harness import for_each


@for_each("tool-round-trip")
def test_a_tool_round_trip_creates_a_file(live):
    turn = live.run("Create the file hello.txt with the content hello world")

    assert ("write", "ok") in [(result["name"], result["status"]) for result in turn.tool_results]
    assert live.read("hello.txt").strip() == "hello world"
    assert len(turn.replies) >= 2
    assert turn.result["result"].strip()


@for_each("streaming")
def test_an_answer_streams_and_its_tokens_are_counted(live):
    turn = live.run("Count from 1 to 4 in words. Use no tool.")

    assert "three" in turn.streamed.lower()
    assert turn.streamed.strip() == turn.result["result"].strip()
    assert turn.result["usage"]["input_tokens"] > 0
    assert turn.result["usage"]["output_tokens"] > 0


@for_each("model-list")
def test_the_model_list_holds_the_model(live):
    listed = live.bosal("models", live.check.provider, "--json")

    assert listed.returncode == 0, listed.stderr
    names = [model["id"] for model in json.loads(listed.stdout) if model["listed_by"] == "provider"]
    # A list may add a date or a tag to the name that a request uses.
    assert any(name.startswith(live.model) for name in names), names
