"""The release owner's tools: QA records, sign-offs and the gate. docs/qa/releasing.md is the guide."""
