"""A cluster as the mini cloud and the tests see it."""

import uuid
from collections.abc import Callable

from tests.lab.kubernetes import Api, Json


class Cluster(Api):
    """`record` is what the cloud's API says of it. `stop()` makes it silent without deleting it."""

    def __init__(self, api: Api, record: Json, stop: Callable[[], None]) -> None:
        super().__init__(api.port, api.credentials)
        self.id = str(uuid.uuid4())
        self.record = {**record, "id": self.id, "endpoint": self.url}
        self.name = record["name"]
        self.stop = stop

    def load_balancers(self) -> list[str]:
        services = (self.request("/api/v1/services")[1] or {}).get("items", [])
        return [s["metadata"]["name"] for s in services if s["spec"]["type"] == "LoadBalancer"]
