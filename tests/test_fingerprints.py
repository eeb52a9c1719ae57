"""Play matches the committed fingerprints. CONTRIBUTING.md says how to update one."""

import pytest

from support.fingerprints import compute_digest, list_cases, read_fingerprints

CASES = list_cases()


@pytest.mark.parametrize("key", CASES)
def test_behaviour_matches_fingerprint(key):
    if "env" in key:
        pytest.importorskip("gymnasium")
    assert compute_digest(CASES[key]()) == read_fingerprints()[key]


def test_every_fingerprint_has_a_case():
    assert read_fingerprints().keys() == CASES.keys()
