"""What `tfstage layers` tells about a root module. The planner fills it in, and a report prints it."""

from dataclasses import dataclass


@dataclass
class Layer:
    name: str
    resources: list[str]


@dataclass
class Host:
    address: str
    providers: list[str]
    resources: list[str]


@dataclass
class Dependence:
    """A provider that waits for resources."""

    name: str
    file: str
    line: int
    layer: str
    hosts: list[str]
    reads: list[str]


@dataclass
class RootLayers:
    """One root module's layers, hosts and waiting providers."""

    name: str
    layers: list[Layer]
    hosts: list[Host]
    providers: list[Dependence]
    needs: list[str]
    warnings: list[str]
