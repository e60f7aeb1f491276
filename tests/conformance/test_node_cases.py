from conformance.node_cases import PAGE, run_all, table


def test_onnx_node_cases(tercel, device):
    outcomes = run_all(tercel.binary, device)
    assert [outcome for outcome in outcomes if outcome.verdict == "wrong"] == []
    assert sum(outcome.verdict == "passed" for outcome in outcomes) >= 1300
    assert PAGE.read_text().endswith(table(outcomes)), "run tests/conformance/node_cases.py to update the page"
