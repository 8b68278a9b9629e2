"""The runs that the fault sweep disturbs. Each sets up its project, over remote state."""

import json

from tests.lab.folder import BOOTSTRAP, FILE, FILLED, contents, folder, host_settings, use_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import instances
from tests.lab.plain import OLD, RENAMED, TWO_STAGES
from tests.lab.project import Project
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.roots import roots
from tests.lab.staged import logged
from tests.lab.upgrade import PARKED, WHOLE, alive, deploy_blue, failing, serving

UNATTENDED = ("-auto-approve", "-no-color")


class Create:
    """A folder as the host, a file and a provisioner in it, and a bystander."""

    command: tuple[str, ...] = ("apply", *UNATTENDED)
    events: tuple[str, ...] = ("create bystander", "create cluster")  # all that may happen over both runs
    variables: tuple[str, ...] = ()
    roots: tuple[str, ...] = (".",)
    shared_root, shared_state = ".", "main"  # where the colleague writes
    has_read = "[[ $command == plan ]]"  # bash: whether this call fixes the version of that state

    def __init__(self, project: Project) -> None:
        self.project = project
        use_folder(project)
        project.write("bystander.tf", logged("bystander"))
        project.remote_state()
        project.init()

    def recover(self) -> None:
        self.project.tfstage(*self.command)

    def check(self) -> None:
        assert tuple(sorted(self.project.log("events"))) == self.events
        assert self.stored().keys() == {STAND_IN, FILE, BOOTSTRAP, "terraform_data.bystander"}
        assert contents(self.project) == FILLED
        self.project.converged(*self.variables)

    def stored(self, name: str = "main") -> dict[str, str]:
        found = instances(self.project.cloud.states[name])
        return {address: one["attributes"]["id"] for address, one in found.items()}


class Replace(Create):
    command = ("apply", *UNATTENDED, ELSEWHERE, ALLOW_STAND_IN)
    events, variables = ("create cluster", "destroy cluster"), (ELSEWHERE,)

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        project.terraform("apply", "-auto-approve")


class Destroy(Replace):
    command = ("destroy", *UNATTENDED)
    has_read = "[[ $command == plan || $command == state ]]"

    def check(self) -> None:
        assert sorted(self.project.log("events")) == ["destroy bystander", "destroy cluster"]
        assert (self.stored(), folder(self.project).exists(), self.project.log("leaks")) == ({}, False, [])


class SavedPlan(Replace):
    has_read = "true"

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.command = ("apply", "-no-color", str(project.scratch / "first.plan"))
        project.tfstage("plan", ELSEWHERE, ALLOW_STAND_IN, f"-out={self.command[-1]}")

    def recover(self) -> None:
        self.project.tfstage("plan", ELSEWHERE, ALLOW_STAND_IN, "-out=again.plan")
        self.project.tfstage("apply", "again.plan")


class Move(Create):
    def __init__(self, project: Project) -> None:
        self.project = project
        project.write("main.tf", OLD)
        project.remote_state()
        project.init()
        project.terraform("apply", "-auto-approve")
        self.before = self.stored()
        project.write("main.tf", RENAMED + TWO_STAGES)

    def check(self) -> None:
        assert self.stored()["terraform_data.new"] == self.before["terraform_data.old"]
        self.project.converged()


class Adopt(Move):
    command = ("adopt", *UNATTENDED, "terraform_data.found", "its-id")
    has_read = Destroy.has_read

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        project.write("main.tf", OLD + 'resource "terraform_data" "found" {}')

    def recover(self) -> None:
        if "terraform_data.found" not in self.stored():
            self.project.tfstage(*self.command)
        self.project.apply()

    def check(self) -> None:
        assert self.stored() == self.before | {"terraform_data.found": "its-id"}


class SeveralRoots(Replace):
    roots = ("platform", "apps")
    shared_root = shared_state = "apps"
    has_read = "[[ $PWD == */apps && ($command == plan || $command == state) ]]"

    def __init__(self, project: Project) -> None:
        self.project = project
        project.use("folder", into="platform")
        project.use("files", into="apps")
        settings = {
            "platform": {"hosts": host_settings(project)},
            "apps": {"lives_in": f"platform:{STAND_IN}"},
        }
        roots(project, {"platform": "", "apps": ""}, **settings)
        for name in self.roots:
            project.remote_state(name, into=name)
            project.init(name)
            project.terraform(f"-chdir={name}", "apply", "-auto-approve")

    def check(self) -> None:
        assert tuple(sorted(self.project.log("events"))) == self.events
        assert (self.stored("platform").keys(), self.stored("apps").keys()) == ({STAND_IN}, {FILE, BOOTSTRAP})
        assert contents(self.project) == FILLED


class Upgrade(Replace):
    """The old cluster is parked. Whenever the run stops, the users must still have a cluster."""

    region = "ams3"

    def __init__(self, project: Project) -> None:
        self.project = project
        project.remote_state()
        deploy_blue(project)

    def recover(self) -> None:
        serving(self.project)
        self.project.tfstage(*self.command)

    def check(self) -> None:
        assert (serving(self.project), alive(self.project)) == (self.region, {self.region})
        assert self.project.log("events") == ["create ams3"] * (self.region == "ams3")
        assert self.stored().keys() == WHOLE
        self.project.converged(f"-var=region={self.region}")


class Rollback(Upgrade):
    command = ("rollback", *UNATTENDED)
    has_read = Destroy.has_read
    region = "nyc1"

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.old = self.stored()[STAND_IN]
        failing(project, "no-dns")

    def recover(self) -> None:
        if self.stored()[STAND_IN] != self.old:
            self.project.tfstage(*self.command)

    def check(self) -> None:
        assert (self.stored()[STAND_IN], serving(self.project)) == (self.old, "nyc1")
        assert self.stored().keys() - {"terraform_data.theirs"} == WHOLE | PARKED


class AfterRollback(Rollback):
    command = ("apply", *UNATTENDED, "--adopt")
    has_read = Upgrade.has_read

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        project.tfstage(*Rollback.command)

    recover, check = Upgrade.recover, Upgrade.check


class Rest(Upgrade):
    """However far the first run gets, one that nobody tells to go on does not move the users."""

    command = (*Upgrade.command, "--until=fill")

    def recover(self) -> None:
        is_kept = "terraform_data.rest_" in json.dumps(self.project.cloud.states["main"])
        assert is_kept or self.stored().keys() - {"terraform_data.theirs"} == WHOLE
        self.project.tfstage(*(Upgrade.command if is_kept else self.command))

    def check(self) -> None:
        assert (serving(self.project), alive(self.project)) == ("nyc1", {"nyc1", "ams3"})
        self.project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)


class Retire(Upgrade):
    command = ("apply", *UNATTENDED, ELSEWHERE, "--until=retire")

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        project.tfstage(*Upgrade.command, "--until=switch")

    def check(self) -> None:
        assert (serving(self.project), alive(self.project), self.stored().keys()) == ("ams3", {"ams3"}, WHOLE)
        self.project.converged(ELSEWHERE)


class BegunByTheEngine(Retire):
    """A plain apply has failed where DNS would move, and has left the old cluster deposed."""

    command = ("apply", *UNATTENDED, ELSEWHERE)

    def __init__(self, project: Project) -> None:
        Upgrade.__init__(self, project)
        follows = "triggers_replace = local_file.machine.id\nlifecycle { create_before_destroy = true }"
        project.edit("blue_green.tf", "depends_on = [terraform_data.cluster]", follows)
        (project.scratch / "no-dns").touch()
        project.terraform("apply", "-auto-approve", ELSEWHERE, fails=SCRIPT_FAILED)
        (project.scratch / "no-dns").unlink()


class SuccessorGivenUp(Retire):
    """The new cluster was destroyed by target during a rest. The next try keeps the old one just the same."""

    command = (*Upgrade.command, "--until=retire")

    def __init__(self, project: Project) -> None:
        Upgrade.__init__(self, project)
        project.tfstage(*Rest.command)
        project.terraform("destroy", "-auto-approve", ELSEWHERE, f"-target={STAND_IN}")


SCENARIOS = {
    "create": Create,
    "replace": Replace,
    "destroy": Destroy,
    "move": Move,
    "adopt": Adopt,
    "saved plan": SavedPlan,
    "several roots": SeveralRoots,
    "upgrade": Upgrade,
    "rollback": Rollback,
    "apply after a rollback": AfterRollback,
    "rest": Rest,
    "retire": Retire,
    "begun by the engine": BegunByTheEngine,
    "successor given up": SuccessorGivenUp,
}
