"""What `toolrig deploy` refuses before it reaches AWS. scripts/check-aws runs the rest of it."""

import click
import pytest

from toolrig_cli.deployment import sam
from toolrig_cli.deployment.parameters import parameter_values


def test_missing_sam_is_named(workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(workspace.root))
    assert "needs `sam`" in workspace.toolrig("deploy", "--model", "openai:model", status=1)


def test_sam_options_that_would_overrule_ours_are_refused(workspace):
    assert "Use --stack" in workspace.toolrig("deploy", "--", "--stack-name=other", status=2)


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("RetentionDays", "takes NAME=VALUE"),
        ("RetentonDays=3", "Did you mean RetentionDays?"),
        ("OPENAI_API_KEY=hunter2", "toolrig secrets set OPENAI_API_KEY"),
        ("FifoQueues=yes", "must be one of true, false"),
        ("WatchdogSeconds=901", "must be a number from 1 to 900"),
        ("WatchdogSeconds=nan", "must be a number"),
        (f"Notice={'天' * 1400}", "at most 4,096 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_parameter_is_refused_without_repeating_its_value(workspace, assignment, expected):
    with pytest.raises(click.UsageError) as refusal:
        parameter_values(workspace.template["Parameters"], [assignment])
    assert expected in refusal.value.message
    assert "hunter2" not in refusal.value.message


def test_settings_go_by_their_variables_names_and_follow_samconfigs_own(workspace):
    values = parameter_values(workspace.template["Parameters"], ["NEWSAPI_URL=a=b", 'Notice=say "hi"'])
    assert sam.parameter_overrides(["Tracing=Active", {"CorsOrigins": ["a", "b"]}], values) == [
        *("--parameter-overrides", "Tracing=Active", 'CorsOrigins="a,b"'),
        *('NewsapiUrl="a=b"', r'Notice="say \"hi\""'),
    ]
    assert sam.parameter_overrides("Tracing=Active", {}) == []
