"""Strings and lookup tables, against LiteRT."""

import numpy as np

from tests.frontend.tflite.models import Model, optimized, run


def strings(graph, words):
    parts = [word.encode() for word in words]
    offsets = np.cumsum([4 * (len(parts) + 2), *map(len, parts)])
    return graph.tensor([len(parts)], "string", data=np.int32([len(parts), *offsets]).tobytes() + b"".join(parts))


def table(graph):
    return graph.op("HASHTABLE", [], graph.tensor([1], "resource"), "Hashtable", tableId=7, keyDtype=5, valueDtype=4)


def test_a_table_and_a_list_of_labels():
    m = Model()
    first = m.subgraph()
    first.op("HASHTABLE_IMPORT", [table(first), strings(first, ["cat", "é", ""]), np.int64([2, 0, 1])], [])
    m.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=first.returns())
    x, handle = m.input([4], "string"), table(m)
    places = m.op("HASHTABLE_FIND", [handle, x, np.int64([3])], m.tensor([4], "int64"))
    labels = m.op("GATHER", [strings(m, ["a", "", "東", "other"]), places], m.tensor([4], "string"), "Gather")
    same = m.op("EQUAL", [x, labels], m.tensor([4], "bool"))
    content = m.finish(places, labels, same, m.op("HASHTABLE_SIZE", [handle], m.tensor([1], "int64")))
    words = np.array(["é", "dog", "", "cat"])
    wanted = [np.char.decode(y.astype(bytes)) if y.dtype.kind in "OS" else y for y in optimized(content, [words])[0]]
    np.testing.assert_equal(run(content, [words]), wanted)
