"""Lets every test directory import the harness."""

import pytest

pytest.register_assert_rewrite("harness")
