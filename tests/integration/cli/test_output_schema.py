import json

import pytest

from bosal.agent.answer_schema import AnswerSchema
from bosal.core.errors import UsageError
from bosal.testing.script import Say

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_an_answer_that_does_not_fit_is_sent_back_and_only_one_that_does_is_printed(project, served):
    project.write("schema.json", json.dumps(SCHEMA, indent=1).replace("\n", "\r\n").encode("utf-16"))
    served.play(Say('{"n": "two"}'), Say('Here:\n```json\n{"n": 2}\n```'))

    run = project.cli("run", "count", "--output-schema", "schema.json")

    assert (run.returncode, json.loads(run.stdout)) == (0, {"n": 2})
    assert '"required":["n"]' in served.requests[0]["messages"][0]["content"]
    assert "At $.n: 'two' is not of type 'integer'" in served.requests[1]["messages"][-1]["content"]


def test_a_model_that_never_fits_fails_the_run(project, served):
    served.play(*[Say("Two.")] * 4)

    run = project.cli("run", "count", "--output-schema", json.dumps(SCHEMA), "--output-format", "json")

    result = json.loads(run.stdout)
    assert (run.returncode, result["structured_output"], result["num_turns"]) == (1, None, 4)
    assert "does not fit the output schema" in result["errors"][0]


@pytest.mark.parametrize(("given", "problem"), [("none.json", "missing or empty"), ('{"type": "int"}', "at $.type")])
def test_a_wrong_schema_stops_the_run_before_any_request(project, served, given, problem):
    run = project.cli("run", "count", "--output-schema", given)

    assert (run.returncode, problem in run.stderr, served.requests) == (2, True, [])


@pytest.mark.parametrize("answer", ["NaN", '{"n": 1} and more', "[" * 100_000], ids=["NaN", "trailing", "deep"])
def test_what_only_looks_like_json_is_not_an_answer(answer):
    with pytest.raises(ValueError, match="not one JSON value"):
        AnswerSchema({}).read(answer)


def test_a_reference_to_another_document_is_not_fetched():
    with pytest.raises(UsageError, match="which is not in it"):
        AnswerSchema({"$ref": "https://schemas.invalid/a.json"}).read("1")
