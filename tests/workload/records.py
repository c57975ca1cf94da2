"""A collection whose records are added, deleted, compacted and searched."""

from checks import unique_name
from workload.gateway import ROWS, Gateway, Operation, assert_whole, new_number


class Records:
    """The record `N-I` is the I-th of write N, and has the vector (N, I)."""

    def __init__(self, gateway: Gateway) -> None:
        self._id = gateway.chroma("collections", name=unique_name())["id"]
        self._path = f"collections/{self._id}"
        self._kept: list[int] = []
        self._deleted: set[int] = set()

    def operations(self) -> dict[Operation, int]:
        return {self.add_records: 3, self.delete_records: 1, self.read_records: 3, self.compact_records: 1}

    def add_records(self, gateway: Gateway) -> None:
        self._kept.append(self._add(gateway))

    def delete_records(self, gateway: Gateway) -> None:
        number = self._add(gateway)
        gateway.chroma(f"{self._path}/delete", ids=_ids(number))
        self._deleted.add(number)

    def compact_records(self, gateway: Gateway) -> None:
        gateway.compactor.call("Compact", ids={"ids": [self._id]})

    def read_records(self, gateway: Gateway) -> None:
        kept, deleted = list(self._kept), set(self._deleted)
        found = gateway.chroma(f"{self._path}/get", include=["embeddings"])
        assert found["embeddings"] == [list(map(int, id.split("-"))) for id in found["ids"]]
        writes = [int(vector[0]) for vector in found["embeddings"]]
        assert_whole(writes, set(kept))
        assert not deleted & set(writes), "A deleted record is back"
        if kept:
            nearest = gateway.chroma(f"{self._path}/query", query_embeddings=[[kept[-1], 0]], n_results=1)
            assert nearest["ids"] == [_ids(kept[-1])[:1]]

    def audit(self, gateway: Gateway) -> None:
        self.read_records(gateway)

    def _add(self, gateway: Gateway) -> int:
        number = new_number()
        vectors = [[number, index] for index in range(ROWS)]
        gateway.chroma(f"{self._path}/add", ids=_ids(number), embeddings=vectors)
        return number


def _ids(number: int) -> list[str]:
    return [f"{number}-{index}" for index in range(ROWS)]
