"""Helpers for comparing runs."""


def get_statistics(comparison):
    """Return the JSON of `comparison` without the fields that depend on the machine, the directory or its history."""
    fields = comparison.to_json() | {"out": None, "warnings": None}
    return fields | {"policies": [row | {"ms_per_decision": None} for row in fields["policies"]]}
