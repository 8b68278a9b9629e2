"""A real PostgreSQL server on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tests.lab import install
from tests.lab.servers import Server, free_port


class Postgres:
    """The superuser is `postgres`, and any password is accepted."""

    def __init__(self) -> None:
        prefix = install.prefix("postgresql")
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="tfstage-postgres-"))
        self._psql = prefix / "bin/psql"
        options: dict[str, Any] = {"cwd": self._folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        data = self._folder / "data"
        initdb = [prefix / "bin/initdb", "-D", data, "-U", "postgres", "--auth=trust", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        argv = [prefix / "bin/postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self._server = Server(argv, self._folder / "postgres.log", **options)
        self._server.wait_until(lambda: self._run("select 1", "postgres").returncode == 0)

    def sql(self, statement: str, database: str = "postgres") -> list[str]:
        """The rows of the result, with `|` between columns."""
        done = self._run(statement, database)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def ask_for_the_password_of(self, user: str, password: str) -> None:
        """Make a superuser that is let in only with its password."""
        self.sql(f"create role {user} superuser login password '{password}'")
        rules = self._folder / "data/pg_hba.conf"
        rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self.sql("select pg_reload_conf()")

    @property
    def psql(self) -> list[str]:
        """The command that runs its next argument as the superuser."""
        return [str(self._psql), f"postgresql://postgres@127.0.0.1:{self.port}/postgres", "-Xqc"]

    def close(self) -> None:
        self._server.process.send_signal(signal.SIGQUIT)
        self._server.process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(self, statement: str, database: str) -> subprocess.CompletedProcess[str]:
        url = f"postgresql://postgres@127.0.0.1:{self.port}/{database}"
        return subprocess.run(
            [self._psql, "-XAqt", "-c", statement, url], capture_output=True, text=True, env={}
        )
