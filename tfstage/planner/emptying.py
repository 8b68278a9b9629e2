"""How the contents of a lost host leave: with the host, destroyed before it, or forgotten."""

from collections.abc import Sequence
from typing import Literal

from tfstage.engine.plan import decode
from tfstage.engine.state import Instance
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address
from tfstage.planner.course import Policy
from tfstage.planner.guards import mode_of
from tfstage.planner.homes import Homes, find_homes
from tfstage.planner.losses import Loss
from tfstage.planner.preview import is_leaving, is_single
from tfstage.planner.survey import Observation, Survey
from tfstage.words import listed

Exit = Literal[
    "with_host",  # a refresh against the new host finds what is missing
    "drained",
    "forgotten",  # the host is proved gone, and no other comes
    "stranded",  # no provider reaches them any more: forgotten once the host has been deleted
]


def wants_drain(survey: Survey, loss: Loss, policy: Policy) -> bool:
    return (
        loss.live and bool(loss.population) and (not loss.returns or mode_of(survey, loss, policy) == "drain")
    )


def exit_of(survey: Survey, loss: Loss, policy: Policy) -> Exit:
    if not loss.returns:
        _refuse_homeless(survey, loss)
    if not loss.live:
        gone = not loss.returns and is_proved_gone(survey, loss.contents, find_homes(survey))
        return "forgotten" if gone else "with_host"
    if not wants_drain(survey, loss, policy):
        return "with_host"
    if not loss.unlinked and reaches_old_host(survey, loss.contents, survey.inspection):
        return "drained"
    if not loss.returns:
        return "stranded"
    raise Refused(
        f"Cannot drain {loss.host}",
        f"The providers of its contents no longer connect to this {loss.noun}. Use --on-replace=recreate, or "
        "destroy the contents with -target and the earlier configuration first.",
    )


def reaches_old_host(survey: Survey, contents: Sequence[Instance], inspection: Observation | None) -> bool:
    """Whether a destroy plan, which takes resources from the state, reaches their host.

    It does unless a variable, which the state does not remember, decides where a provider connects.
    """
    providers = {survey.stored.provider(instance).name for instance in contents}
    links = survey.topology.links
    if not any(name in links and (links[name].declared or _switched_off(survey, name)) for name in providers):
        return True
    return inspection is None or any(instance.address in inspection.answered for instance in contents)


def is_proved_gone(survey: Survey, contents: Sequence[Instance], homes: Homes) -> bool:
    """For the contents of a vanished host: whether nothing suggests that they are in another one."""
    addresses = {instance.address for instance in contents}
    standing = (
        inside
        for host, inside in homes.items()
        if host not in survey.probe.vanished and host not in addresses
    )
    return addresses.isdisjoint({*survey.probe.answered, *(i.address for inside in standing for i in inside)})


def refuse_impostors(inspection: Observation, contents: Sequence[Address]) -> None:
    """For a root that lives in another: nothing but a refresh shows where its providers connect."""
    if inspection.answered.isdisjoint(contents) and (others := inspection.impostors.intersection(contents)):
        raise Refused(
            "Cannot drain through a provider that connects somewhere else",
            f"It finds other objects under these names:\n\n{listed(map(str, others))}\n\nRun with the "
            "variables that were last applied. If these are the right ones, first run `apply -refresh-only`.",
        )


def _switched_off(survey: Survey, provider: str) -> bool:
    """As in `host = var.enabled ? cluster[0].endpoint : null`."""
    used = survey.topology.variables_in(provider)
    counting = survey.graph.upstream(host.block for host in survey.topology.links[provider].hosts)
    variables = survey.probe.plan.variables.items()
    return any(
        name in used and f"var.{name}" in counting and decode(given.value) in (False, "false", "0")
        for name, given in variables
    )


def _refuse_homeless(survey: Survey, loss: Loss) -> None:
    kept = [
        i.address for i in loss.contents if survey.intent(i.address) and not is_leaving(survey, i.address)
    ]
    kept += [
        i.address
        for t in loss.tenants
        for i in t.contents
        if is_single(t.stored.topology.graph, i.address.block)
    ]
    if kept:
        raise NeedsPerson(
            f"{loss.host} goes, but the configuration keeps what is in it",
            f"{listed(map(str, kept))}\n\nRemove these too, or keep the {loss.noun}.",
        )
