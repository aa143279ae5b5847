import pytest

from lab.pve import standalone


@pytest.fixture
def pve(request, tmp_path):
    """The simulator alone, with tasks and silent agents that take no time. Version 9, unless `both_versions`."""
    with standalone(tmp_path, getattr(request, "param", 9)) as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0)
        yield site
