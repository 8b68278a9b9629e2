"""A dependent provider other than Kubernetes, against real PostgreSQL servers."""

from contextlib import closing

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.reasons import UNASKED
from tests.lab.relay import Relay

pytestmark = all_engines_if_exhaustive

MAIN = """
terraform {
  required_providers {
    postgresql = { source = "cyrilgdn/postgresql" }
  }
}

variable "port" { type = number }

resource "terraform_data" "server" {
  input            = { address = "127.0.0.1", port = var.port }
  triggers_replace = var.port
}

resource "random_password" "admin" { length = 16 }

provider "postgresql" {
  host            = terraform_data.server.output.address
  port            = terraform_data.server.output.port
  username        = "postgres"
  password        = random_password.admin.result
  sslmode         = "disable"
  connect_timeout = 5
}

resource "postgresql_role" "shop" { name = "shop" }

resource "postgresql_database" "shop" {
  name  = "shop"
  owner = postgresql_role.shop.name
}
"""
OWNER = "select pg_get_userbyid(datdba) from pg_database where datname = 'shop'"
ROLE = "select oid from pg_roles where rolname = 'shop'"


@pytest.fixture(autouse=True)
def no_default_server(project):
    """An unconfigured provider must not find a PostgreSQL server that happens to run on this machine."""
    with closing(Relay()) as refusing:
        project.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(refusing.port)}
        yield


def test_a_replaced_server_gets_back_only_what_its_snapshot_lacks(project, postgres):
    old, restored = postgres(), postgres()
    restored.sql("create role shop")
    role = restored.sql(ROLE)
    project.write("main.tf", MAIN)
    project.init()

    project.apply(f"-var=port={old.port}")
    assert old.sql(OWNER) == ["shop"]

    move = f"-var=port={restored.port}"
    output = project.apply(move, fails=UNASKED)
    assert "--allow-replace=terraform_data.server" in output
    assert "postgresql_database.shop" in output

    project.apply(move, "--allow-replace=terraform_data.server")
    assert restored.sql(OWNER) == ["shop"]
    assert restored.sql(ROLE) == role
    project.converged(move)

    project.apply(move, "-replace=random_password.admin")
    assert restored.sql(ROLE) == role

    project.destroy(move)
    assert restored.sql(ROLE) == []
    assert not project.addresses()


def test_a_password_that_only_the_new_server_got_reaches_the_old_one_after_a_rollback(project, postgres):
    old, new = postgres(), postgres()
    first = "triggers_replace = var.port\n  lifecycle { create_before_destroy = true }"
    text = MAIN.replace("triggers_replace = var.port", first).replace(
        "connect_timeout", "superuser = false\nconnect_timeout"
    )
    role = '{\n  name = "shop"\n  password = var.password\n}\nvariable "password" { default = "one" }'
    project.write("main.tf", text.replace('{ name = "shop" }', role))
    project.init()
    project.apply(f"-var=port={old.port}")
    hashed = "select rolpassword from pg_authid where rolname = 'shop'"
    before = old.sql(hashed)

    project.apply(f"-var=port={new.port}", "-var=password=two", "--allow-replace=*", "--until=fill")
    assert new.sql(OWNER) == old.sql(OWNER) and old.sql(hashed) == before
    project.tfstage("rollback", "-auto-approve")
    project.apply(f"-var=port={old.port}", "-var=password=two")

    assert old.sql(hashed) != before
