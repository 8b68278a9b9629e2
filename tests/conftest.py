"""Fixtures for tests that run real programs. Nothing is installed or started until a test asks."""

import os
from contextlib import closing

import pytest

from tests.lab.install import Unavailable
from tests.lab.kubernetes import Datacentre
from tests.lab.network import enter_private_network
from tests.lab.postgres import Postgres
from tests.lab.project import Project
from tests.lab.roots import deploy_platform
from tests.lab.tools import Tools


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """The path of each program, such as `.terraform` and `.tfstage`, and `.env`.

    `.env` is a whole, clean environment with the provider mirror. Where the programs cannot be
    installed the test is skipped, unless CI is set: then it fails.
    """
    try:
        found = Tools(tmp_path_factory.mktemp("home"))
    except Unavailable as reason:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(reason))
    enter_private_network()
    return found


@pytest.fixture
def engine():
    """The name of the engine that `project` uses. The marks in tests/lab/engines.py change it."""
    return "terraform"


@pytest.fixture(scope="session")
def datacentre(tools):
    """etcd and the API servers that one pytest process shares between its tests."""
    with closing(Datacentre()) as running:
        yield running


@pytest.fixture
def project(tools, engine, datacentre, tmp_path):
    """An empty root module: see tests/lab/project.py. It costs nothing until it has a cluster.

        project.write("main.tf", ...)
        project.init()
        assert "..." in project.tfstage("plan", "-detailed-exitcode", expect=2)

    `project.use` and `project.deploy` take parts from tests/lab/parts, and tests/lab/names.py names
    what is in them. Choose one host, which defines `local.access` and is replaced by `-var=region=ams3`:

    "stand_in"            a terraform_data in front of a shared API server, emptied for each new cluster.
                          Nearly free. Its cloud cannot fail, and no refresh sees it vanish.
    "cluster", "direct"   the real digitalocean provider and a new API server: about 12 s a cluster.
    "cluster", "lookup"   the same, reached through a data source.

    Then add contents: "app" (the kubernetes provider, a namespace and a config map), "helm" (that provider
    alone), "operator" (a
    Helm chart with a CRD, and a custom resource), "ingress" (a load balancer) and "bootstrap" (a blind
    resource, counted by `project.runs("bootstrap")`).
    """
    with closing(Project(tools, getattr(tools, engine), datacentre, tmp_path)) as made:
        yield made


@pytest.fixture
def postgres(tools):
    """Call it to start a PostgreSQL server, with `.port` and `.sql(statement)`, for this test."""
    servers = []

    def start():
        servers.append(Postgres())
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def platform(project):
    """A deployed root "platform" with a folder for a host, and a root "apps" that lives in it."""
    return deploy_platform(project)
