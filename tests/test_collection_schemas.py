"""What a Chroma `Schema` sets, and what the server says of it."""

import chromadb
import numpy as np
import pytest
from chromadb import (
    FtsIndexConfig,
    HnswIndexConfig,
    IntInvertedIndexConfig,
    Schema,
    SparseVectorIndexConfig,
    StringInvertedIndexConfig,
    VectorIndexConfig,
)
from chromadb.errors import InvalidArgumentError
from chromadb.utils.embedding_functions import register_embedding_function

from harness.chroma import chroma_client


@register_embedding_function
class Lengths(chromadb.EmbeddingFunction):
    def __init__(self, second=1):
        self.second = second

    def __call__(self, input):
        return [np.array([len(text), self.second], np.float32) for text in input]

    def get_config(self):
        return {"second": self.second}

    @staticmethod
    def name():
        return "lengths"

    @staticmethod
    def build_from_config(config):
        return Lengths(**config)


@pytest.fixture
def chroma(reelhouse):
    return chroma_client(reelhouse.port)


@pytest.mark.parametrize(("space", "distance"), [("cosine", 0.04), ("ip", -23), ("l2", 2)])
def test_a_later_client_gets_the_space_and_the_embedder(reelhouse, chroma, name, space, distance):
    config = VectorIndexConfig(space=space, embedding_function=Lengths(4), hnsw=HnswIndexConfig(ef_search=33))
    chroma.create_collection(name, schema=Schema().create_index(config)).fork(f"{name}-fork")

    for again in map(chroma_client(reelhouse.port).get_collection, [name, f"{name}-fork"]):
        echoed = again.schema.keys["#embedding"].float_list.vector_index.config
        assert (echoed.space, echoed.hnsw.ef_search) == (space, 33)
        assert again.configuration["embedding_function"].get_config() == {"second": 4}
        again.add(["a"], documents=["abc"])
        assert again.query([[4, 3]])["distances"] == [[pytest.approx(distance, abs=1e-6)]]


def test_what_contradicts_itself_or_is_not_offered_is_refused(chroma, name):
    schema = Schema().create_index(VectorIndexConfig(space="cosine", embedding_function=Lengths(4)))
    for other in ({"configuration": {"hnsw": {"space": "ip"}}}, {"embedding_function": Lengths(5)}):
        with pytest.raises(InvalidArgumentError, match="conflicts with 'configuration"):
            chroma.create_collection(name, schema=schema, **other)
    with pytest.raises(InvalidArgumentError, match="dense vectors only"):
        chroma.create_collection(name, schema=Schema().create_index(SparseVectorIndexConfig(), "words"))


def test_filters_follow_the_schema_which_lists_the_written_keys(chroma, name):
    schema = Schema().delete_index(StringInvertedIndexConfig()).delete_index(FtsIndexConfig(), "#document")
    schema.create_index(StringInvertedIndexConfig(), "on").delete_index(IntInvertedIndexConfig(), "off")
    collection = chroma.create_collection(name, schema=schema)
    collection.add(["a"], [[1]], [{"on": "x", "off": 1, "a/b": "x", "n": [1]}], ["text"])

    for allowed in ({"on": "x"}, {"n": {"$contains": 1}}, {"off": {"$gt": 0.5}}):
        assert collection.get(where=allowed)["ids"] == ["a"]
    for refused in (
        {"where": {"a/b": "x"}},
        {"where": {"off": {"$ne": 2}}},
        {"where_document": {"$contains": "t"}},
    ):
        with pytest.raises(InvalidArgumentError, match="Cannot filter"):
            collection.delete(**refused)
    keys = chroma.get_collection(name).schema.keys
    assert not keys["a/b"].string.string_inverted_index.enabled
    assert keys["n"].int_value.int_inverted_index.enabled


@pytest.mark.parametrize(
    ("hnsw", "space"),
    [({"ef_search": 5}, "cosine"), ({"space": "l2", "ef_search": 5}, "l2"), ({"space": "ip"}, "ip")],
)
def test_the_metadata_gives_what_the_configuration_does_not(chroma, name, hnsw, space):
    made = chroma.create_collection(
        name, configuration={"hnsw": hnsw}, metadata={"hnsw:space": "cosine"}, embedding_function=None
    )
    assert made.configuration["hnsw"]["space"] == space
