"""Runs the installed programs as a user would. See tests/README.md."""

import pytest

pytest.register_assert_rewrite(
    "harness.comparison", "harness.jobs", "harness.plan", "harness.process",
    "harness.workers")
