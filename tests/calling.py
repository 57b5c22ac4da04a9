"""Calling the product as a user does: a command, or a function that is expected to refuse."""

import pytest
from typer.testing import CliRunner

import tabplan_spec as tp
from tabplan_spec.cli.app import app


def tabplan(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def problems_raised(job, /, *arguments, **options):
    with pytest.raises(tp.SpecError) as raised:
        job(*arguments, **options)
    return raised.value.problems
