"""A host that is only a candidate may make a run wait or stop, but never forget or empty anything."""

import json
from collections.abc import Iterable, Sequence

from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.configuration.topology import Topology, provider_name
from tfstage.planner.facts.inventory import Inventory

_WIDTH = 90


def is_guessed(stored: Inventory, instance: Instance) -> bool:
    """Whether the hosts of an object's provider are only candidates."""
    link = stored.topology.links.get(stored.provider(instance).name)
    return bool(link and link.hosts and not link.certain)


def settling_for(stored: Inventory, contents: Iterable[Instance], lost: Iterable[Address] = ()) -> str:
    """The paragraph that says how to settle the candidate hosts of these objects' providers.

    `lost` narrows it to the hosts that are in question.
    """
    return how_to_settle(
        stored.topology, {stored.provider(instance).name for instance in contents}, list(lost)
    )


def how_to_settle(topology: Topology, providers: Iterable[str], lost: Sequence[Address] = ()) -> str:
    """A paragraph with the lines for stages.yaml, or "" if the hosts of these providers are certain."""
    guesses: dict[Address, list[str]] = {}
    for name in sorted(providers):
        link = topology.links.get(name)
        if not link or link.certain:
            continue
        for host in link.hosts:
            if not lost or any(map(host.matches, lost)):
                guesses.setdefault(host, []).append(provider_name(topology.graph.nodes[name]))
    if not guesses:
        return ""
    stated = list[str]()
    for host, names in guesses.items():
        inline = f"    providers: [{', '.join(names)}]"
        listing = [inline] if len(inline) < _WIDTH else ["    providers:", *(f"      - {n}" for n in names)]
        stated += [f"  {host}:", *listing]
    denied = [f"  - {block}" for block in dict.fromkeys(host.block for host in guesses)]
    above = [] if topology.root == "." else ["roots:", f"  {json.dumps(topology.root)}:"]

    def section(lines: Sequence[str]) -> str:
        return "\n".join(f"  {line}" for line in (*above, *(f"{'  ' * len(above)}{line}" for line in lines)))

    right, wrong = (
        ("this host. If that is right, say so", "If it is not:")
        if len(guesses) == 1
        else ("these hosts. List those that are right, and only those,", "And those that are not:")
    )
    return (
        f"tfstage has only inferred {right} in stages.yaml:\n\n"
        f"{section(['hosts:', *stated])}\n\n{wrong}\n\n{section(['not_hosts:', *denied])}"
    )
