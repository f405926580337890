"""Refreshes on the real AWS provider, against an API with limits. How long they take is for bench/cloud to say."""

from collections.abc import Iterator

import pytest

from harness import slow_api
from harness.project import Project
from harness.slow_api import Behaviour, SlowApi, steady

COUNT = 120
STACK = f"""
provider "aws" {{
  max_retries                 = 1
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}}
resource "aws_cloudwatch_log_group" "first" {{
  count = {COUNT // 2}
  name  = "first-${{count.index}}"
}}
resource "aws_cloudwatch_log_group" "second" {{
  count = {COUNT // 2}
  name  = "after-${{aws_cloudwatch_log_group.first[count.index].name}}"
}}
"""


@pytest.fixture
def api(moto: str, environment: dict[str, str]) -> Iterator[SlowApi]:
    with slow_api.start(moto) as started:
        environment["AWS_ENDPOINT_URL"] = started.url
        yield started


def test_a_provider_that_does_not_retry_plans_as_it_does_at_10(project: Project, api: SlowApi) -> None:
    project.write(STACK)
    project.run("init")
    project.apply()
    capped = Behaviour(latency=steady(0.2), at_once=10)

    at_10 = api.behave(capped)
    project.run("plan", "-detailed-exitcode", "-parallelism=10")
    assert at_10.refused == 0

    adaptive = api.behave(capped)
    output = project.run("plan", "-detailed-exitcode", "-no-color").output
    assert adaptive.refused > 0
    assert output.count("Refreshing state...") == COUNT

    api.behave(capped)
    assert "ThrottlingException" in project.run("plan", "-parallelism=40", expect=1).output
