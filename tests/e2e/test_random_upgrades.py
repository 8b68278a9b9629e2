"""Seeded mixes of applies, rests, failures, reverts and rollbacks, none of which may leave users stranded."""

import json
import random

import pytest

from tests.lab.folder import folder, host_settings
from tests.lab.names import ALLOW_STAND_IN, STAND_IN
from tests.lab.upgrade import status

STEPS = 10
FAULTS = ("no-quota", "no-image", "no-dns")


class Team:
    """People who work on one root at random."""

    def __init__(self, project, seed):
        self.project, self.chance, self.colours, self.greeting = project, random.Random(seed), ["c0"], 0
        project.use("generations")
        hosts = host_settings(project, providers=["terraform.inside"])
        project.write("stages.yaml", json.dumps({"retry": {"attempts": 1}, "hosts": hosts}))
        folder(project).mkdir()
        project.init()
        project.apply()

    def serving(self):
        here = folder(self.project)
        host = (here / "dns").read_text().strip()
        assert (here / f"{host}.alive").exists() and (here / f"{host}.filled").exists()
        assert self.project.log("gaps") == []
        return host

    def apply(self, *flags, fault=""):
        variables = (f"-var=colour={self.colours[-1]}", f"-var=greeting={self.greeting}")
        if fault:
            (self.project.scratch / fault).touch()
        output = self.project.apply("-no-color", ALLOW_STAND_IN, *variables, *flags, expect=None)
        if fault:
            (self.project.scratch / fault).unlink()
        return "Apply complete!" in output

    def act(self):
        chance, upgrades, before = self.chance, status(self.project)["upgrades"], self.serving()
        fault = chance.choice([*FAULTS, "", "", "", ""])
        told = chance.choice([[], ["--until=fill"], ["--until=fill"], ["--until=switch"], ["--until=retire"]])
        choices = ["go on", "go on", "change", "change", "revert", "rollback", "rollback", "taint", "upgrade"]
        match chance.choice(choices if upgrades else ["upgrade", "upgrade", "upgrade", "change"]):
            case "upgrade":
                self.colours.append(f"c{chance.randrange(1, 10**6)}")
                self.apply(*told, fault=fault)
            case "go on":
                self.apply(*told, fault=fault)
            case "change":
                self.greeting += 1
                self.apply(fault=fault)
                if upgrades and upgrades[0]["until"] == "fill":
                    assert self.serving() == before, "nobody asked for the switch"
                if upgrades and upgrades[0]["until"]:
                    assert (folder(self.project) / f"{upgrades[0]['old']['id']}.alive").exists()
            case "revert":
                self.colours.append(self.colours[-2])
                self.apply(fault=fault)
            case "rollback":
                self.project.tfstage("rollback", "-auto-approve")
                if chance.random() < 0.7:
                    self.colours.append(self.colour_in_the_state())
            case "taint":
                self.project.terraform("taint", STAND_IN)
                self.apply(fault=fault)
                self.project.terraform("untaint", STAND_IN, expect=None)
        self.serving()

    def colour_in_the_state(self):
        resources = json.loads(self.project.terraform("state", "pull"))["resources"]
        cluster = next(one for one in resources if one["name"] == "cluster" and "module" not in one)
        return cluster["instances"][0]["attributes"]["triggers_replace"]["value"]


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 41))]
)
def test_the_host_that_dns_names_is_always_alive_and_filled(project, seed):
    team = Team(project, seed)
    for _ in range(STEPS):
        team.act()

    team.colours.append(team.colour_in_the_state())
    assert team.apply("--until=retire")
    assert [path.stem for path in folder(project).glob("*.alive")] == [team.serving()]
