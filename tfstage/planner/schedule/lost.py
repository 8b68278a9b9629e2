"""What a run loses for good, in a few words each."""

from collections.abc import Iterator, Sequence

from tfstage.planner.hosts.standing import called
from tfstage.planner.schedule.steps import Schedule
from tfstage.remains import FRONTS, Charts, Remains
from tfstage.words import counted


def lost_hosts(schedule: Schedule, inside: Sequence[Remains]) -> Iterator[str]:
    """The live hosts that a run deletes. One that it only parks is not lost yet."""
    for loss in (*schedule.losses, *schedule.retiring):
        if not (loss.live and loss.is_inhabited) or (loss.parked and schedule.left):
            continue
        parts = [counted(loss.population, "resource")] if loss.population and not loss.is_retiring else []
        for remains in (one for one in inside if one.host == str(loss.host)):
            numbers = {
                "volume claim": len(remains.claims),
                "unmanaged load balancer": len(remains.load_balancers),
                "unmanaged workload": len(remains.workloads),
            }
            parts += (counted(number, noun) for noun, number in numbers.items() if number)
        is_old = loss.parked or loss.is_retiring
        host = (
            called(loss.own.stored.objects[loss.host], loss.noun)
            if is_old
            else f"the {loss.noun} {loss.host}"
        )
        yield f"{host} and all data in it" + (f" ({', '.join(parts)})" if parts else "")


def lost_objects(charts: Charts) -> Iterator[str]:
    for address, objects in charts.items():
        for one in (one for one in objects if one.is_lost):
            what = f"the load balancer of {one}" if one.kind in FRONTS else str(one)
            yield f"{what}, with the change of {address}"
