"""How the contents of a lost host leave: with the host, destroyed before it, or forgotten."""

from collections.abc import Sequence
from typing import Literal

from tfstage.engine.plan import decode
from tfstage.engine.state import Instance
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.hosts.candidates import is_guessed, settling_for
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.losses import Loss
from tfstage.words import listed

Disposal = Literal[
    "with_host",  # a refresh against the new host finds what is missing
    "drained",
    "forgotten",  # the host is proved gone, and no other comes
    "stranded",  # no provider reaches them any more: forgotten once the host has been deleted
]


def wants_drain(loss: Loss, consent: Consent) -> bool:
    return loss.live and bool(loss.population) and (not loss.returns or consent.mode_for(loss) == "drain")


def disposal_of(facts: Facts, loss: Loss, consent: Consent) -> Disposal:
    if not loss.returns:
        _refuse_homeless(facts, loss)
    if not loss.live:
        return "with_host" if loss.returns or loss.own.unsure else "forgotten"
    if not wants_drain(loss, consent):
        return "with_host"
    if not loss.unlinked and reaches_old_host(facts, loss.own.contents, facts.old_host):
        _refuse_draining_a_guess(facts, loss)
        return "drained"
    if not loss.returns:
        _refuse_unproved(facts, loss, sorted(loss.own.unsure, key=str))
        return "stranded"
    raise Refused(
        f"Cannot drain {loss.host}",
        f"The providers of its contents no longer connect to this {loss.noun}. Use --on-replace=recreate, or "
        "destroy the contents with -target and the earlier configuration first.",
    )


def refuse_forgetting_a_guess(facts: Facts, losses: Sequence[Loss]) -> None:
    """Raise if a host is gone for good, and a provider that may have lived in it gets no answer."""
    asked = {*facts.probe.answered, *facts.probe.vanished, *facts.probe.impostors}
    for loss in losses:
        if loss.how != "gone" or loss.returns:
            continue
        guessed = (
            i.address for i in loss.own.contents if is_guessed(facts.stored, i) and facts.selects(i.address)
        )
        _refuse_unproved(facts, loss, [address for address in guessed if address not in asked])


def _refuse_unproved(facts: Facts, loss: Loss, doubtful: Sequence[Address]) -> None:
    if doubtful:
        paragraphs = (
            listed(map(str, doubtful)),
            "Their provider does not reach them, so they stay in the state. If their server still runs, "
            "point the provider at it, and run the command again.",
            settling_for(facts.stored, (facts.stored.objects[address] for address in doubtful)),
            "If you know that they are gone for good, remove them from the state yourself:",
            f"  {facts.commands.state_rm(map(str, doubtful))}",
        )
        summary = f"Nothing proves that these {'go' if loss.live else 'went'} with {loss.host}"
        raise NeedsPerson(summary, "\n\n".join(filter(None, paragraphs)))


def _refuse_draining_a_guess(facts: Facts, loss: Loss) -> None:
    """Raise if a drain would destroy objects that only their dependencies place in the host.

    A depends_on alone is no reason to empty a vault.
    """
    stored, links = facts.stored, facts.topology.links
    if implied := [
        instance
        for instance in loss.own.contents
        if (link := links.get(stored.provider(instance).name)) and link.basis == "implied"
        if not facts.is_leaving(instance.address)
    ]:
        raise NeedsPerson(
            f"A drain of {loss.host} would destroy resources that may be elsewhere",
            f"{listed(str(instance.address) for instance in implied)}\n\n{settling_for(stored, implied)}",
        )


def reaches_old_host(facts: Facts, contents: Sequence[Instance], old_host: Observation | None) -> bool:
    """Whether a destroy plan, which takes resources from the state, reaches the host of these contents.

    It does unless a variable, which the state does not remember, decides where a provider connects.
    """
    providers = {facts.stored.provider(instance).name for instance in contents}
    topology = facts.topology
    linked = providers & topology.links.keys()
    if all(topology.reads_its_host(name) and not _switched_off(facts, name) for name in linked):
        return True
    return old_host is None or any(instance.address in old_host.answered for instance in contents)


def refuse_impostors(old_host: Observation, contents: Sequence[Address]) -> None:
    """Raise if a refresh found none of these contents, but other objects under their names.

    This is for a root that lives in another: nothing but a refresh shows where its providers connect.
    """
    if old_host.answered.isdisjoint(contents) and (others := old_host.impostors.intersection(contents)):
        raise Refused(
            "Cannot drain through a provider that connects somewhere else",
            f"It finds other objects under these names:\n\n{listed(map(str, others))}\n\nRun with the "
            "variables that were last applied. If these are the right ones, first run `apply -refresh-only`.",
        )


def _switched_off(facts: Facts, provider: str) -> bool:
    """Whether a false variable feeds both a provider and its host.

    An example is `host = var.enabled ? cluster[0].endpoint : null`.
    """
    used = facts.topology.variables_in(provider)
    counting = facts.graph.upstream(host.block for host in facts.topology.links[provider].hosts)
    variables = facts.probe.plan.variables.items()
    return any(
        name in used and f"var.{name}" in counting and decode(given.value) in (False, "false", "0")
        for name, given in variables
    )


def _refuse_homeless(facts: Facts, loss: Loss) -> None:
    kept = [
        i.address for i in loss.own.contents if facts.intent(i.address) and not facts.is_leaving(i.address)
    ]
    kept += [
        i.address
        for t in loss.tenants
        for i in t.contents
        if t.stored.topology.graph.is_single(i.address.block)
    ]
    if kept:
        settling = settling_for(facts.stored, loss.own.contents, loss.takes(loss.root))
        raise NeedsPerson(
            f"{loss.host} goes, but the configuration keeps what is in it",
            f"{listed(map(str, kept))}\n\nRemove these too, or keep the {loss.noun}.\n\n{settling}".strip(),
        )
