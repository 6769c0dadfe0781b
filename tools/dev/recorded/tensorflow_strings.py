"""TensorFlow's strings and tables, and the Keras layers that are made of them."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from .archive import i64, texts
from .tensorflow_operators import each, raw
from .tensorflow_recorder import old, saved, tf1, with_tables

SENTENCES = texts(["The cat, the DOG!", "", "  élan\tvital  東京 ", "a,,b", "cat sat on the cat's mat today", "dog"])
WORDS = texts([["cat"], ["owl"], [""], ["élan"], ["dog"]])


@saved(SENTENCES, open_batch=True)
def functions_of_strings(x: Any) -> Any:
    strings = tf.strings
    return (
        each("StringLower StringUpper StringStrip StringLength", input=x),
        [strings.upper(x, "utf-8"), strings.length(x, "UTF8_CHAR"), strings.join([x, "<", x], "-"), x == "dog"],
        [strings.regex_full_match(x, ".*[ct]a.*"), raw.RegexFullMatch(input=x, pattern="(?i)the.*")],
        [strings.regex_replace(x, "[aeiou]*", "_"), raw.RegexReplace(input=x, pattern=r"\bcat\b", rewrite="")],
        [strings.regex_replace(x, "t|th", "=", replace_global=False), tf.where(x != "", x, "none"), x[::-2]],
    )


@saved(texts(["".join(chr(33 + (7 * i + n) % 90) for i in range(n)) for n in (*range(70), 128, 129, 300)]))
def hashes(x: Any) -> Any:
    return tf.strings.to_hash_bucket_fast(x, 2**61 - 1), tf.strings.to_hash_bucket_strong(x, 2**40 + 3, [2**62, 5])


@saved(texts(["1.5", "-2e3", " 7 ", "inf"]), texts(["12", "-9007199254740993"]), i64([0, -35]))
def strings_and_numbers(reals: Any, integers: Any, x: Any) -> Any:
    return tf.strings.to_number(reals), tf.strings.to_number(integers, tf.int64), tf.as_string(x), tf.as_string(x < 0)


@saved(SENTENCES, open_batch=True)
def ragged_rows(x: Any) -> Any:
    words, letters = tf.strings.split(x), tf.strings.unicode_split(x, "UTF-8")
    return (
        [
            words.to_tensor(),
            words.to_tensor("?", shape=[7, 2]),
            words.row_lengths(),
            tf.strings.split(x, ",", 1).to_tensor(),
        ],
        [tf.strings.ngrams(words, [3, 1, 2], "+").to_tensor(), letters.to_tensor(shape=[None, 5])],
        tf.math.bincount(tf.strings.length(words), minlength=4, maxlength=4, axis=-1),
    )


@with_tables(WORDS, i64([[2], [7], [0], [1], [-1]]))
def lookups(scratch: Path) -> Any:
    (scratch / "words.txt").write_text("dog\r\nélan\ncat\n")
    changed = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
    changed.insert(["cat", "élan"], [0.5, 2.0])
    layers = keras.layers
    of_words = [
        layers.StringLookup(vocabulary=["cat", "dog"], num_oov_indices=3, mask_token=""),
        layers.StringLookup(vocabulary=str(scratch / "words.txt"), output_mode="one_hot"),
        layers.StringLookup(vocabulary=["cat", "dog"], output_mode="count"),
        layers.Hashing(7, salt=3, mask_value=""),
    ]
    of_numbers = [
        layers.StringLookup(vocabulary=["cat", "dog"], invert=True),
        layers.IntegerLookup(vocabulary=[7, -1]),
        layers.Hashing(11),
    ]
    tables = [changed, *(layer.lookup_table for layer in of_words + of_numbers if hasattr(layer, "lookup_table"))]
    return tables, lambda words, numbers: (
        [layer(words) for layer in of_words],
        [layer(numbers) for layer in of_numbers],
        [changed.lookup(words), changed.size()],
    )


@with_tables(SENTENCES)
def text_vectorisation(_: Path) -> Any:
    settings: list[dict[str, Any]] = [
        {},
        {"output_sequence_length": 4},
        {"output_mode": "tf_idf", "ngrams": 2},
        {"output_mode": "multi_hot", "split": "character"},
    ]
    layers = [keras.layers.TextVectorization(**chosen) for chosen in settings]
    for layer in layers:
        layer.adapt(["the cat sat on the mat", "the dog, élan vital"])
    return [layer._lookup_layer.lookup_table for layer in layers], lambda x: [layer(x) for layer in layers]


@old(WORDS, open_batch=True)
def old_table(x: Any) -> Any:
    table = raw.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
    filling = raw.InitializeTableV2(table_handle=table, keys=["dog", "cat"], values=i64([4, 9]))
    tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, filling)
    return raw.LookupTableFindV2(table_handle=table, keys=x, default_value=i64(-1))
