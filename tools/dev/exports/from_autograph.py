"""Python functions with control flow and state, which AutoGraph converts. Each takes rows of six reals."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from .export import Export, Sample, noise


class Functions(tf.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        self.calls = tf.Variable(0, name="calls")
        self.mean = tf.Variable(noise(6), name="mean")
        self.weights = tf.Variable(noise(6, 6) / 3, name="weights")
        self.velocity = tf.Variable(tf.zeros([6, 6]), name="velocity")

    def collatz(self, x: Any) -> Any:
        n = tf.cast(100 * tf.abs(x), tf.int32) + 1
        steps = tf.zeros_like(n)
        while tf.reduce_any(n != 1):
            steps += tf.cast(n != 1, tf.int32)
            n = tf.where(n == 1, n, tf.where(n % 2 == 0, n // 2, 3 * n + 1))
            self.calls.assign_add(1)
        return steps, self.calls

    def newton(self, x: Any) -> Any:
        square = x * x + 1
        root = square
        while tf.reduce_max(tf.abs(root * root - square)) > 1e-4:
            root = (root + square / root) / 2
            self.calls.assign_add(1)
        return root, self.calls

    def moving_average(self, x: Any) -> Any:
        averages = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for row in x:
            self.mean.assign(0.9 * self.mean + 0.1 * row)
            averages = averages.write(averages.size(), self.mean)
        return averages.stack()

    def early_exit(self, x: Any) -> Any:
        for _ in tf.range(20):
            x = tf.tanh(x @ self.weights)
            if tf.reduce_mean(tf.abs(x)) < 0.2:
                break
            self.calls.assign_add(1)
        if self.calls > 100:
            return -x, self.calls + 0
        return x, self.calls + 0

    def greedy_decoder(self, x: Any) -> Any:
        tokens = tf.TensorArray(tf.int64, 0, dynamic_size=True)
        ended = tf.zeros(tf.shape(x)[:1], tf.bool)
        for step in tf.range(12):
            token = tf.argmax(x @ self.weights, -1)
            tokens, ended = tokens.write(step, token), ended | (token == 2)
            x = tf.tanh(x + tf.gather(self.weights, token))
            if tf.reduce_all(ended):
                break
        return tf.transpose(tokens.stack())

    def nested_loops(self, x: Any) -> Any:
        for i in tf.range(tf.shape(x)[0]):
            for j in tf.range(i + 1):
                if x[i, 0] < x[j, 1]:
                    continue
                self.mean.assign_add(x[i] * x[j])
        return self.mean + 0

    def insertion_sort(self, x: Any) -> Any:
        keys = x[:, 0]
        for i in tf.range(1, tf.shape(keys)[0]):
            j = i
            while j > 0 and keys[j - 1] > keys[j]:
                keys = tf.tensor_scatter_nd_update(keys, [[j - 1], [j]], [keys[j], keys[j - 1]])
                j -= 1
                self.calls.assign_add(1)
        return keys, self.calls

    def switch_and_count(self, x: Any) -> Any:
        for _ in tf.range(4):
            x = tf.switch_case(self.calls.assign_add(1) % 3, [lambda x=x: x + 1, lambda x=x: x * x, lambda x=x: -x])
        tf.debugging.assert_all_finite(x, "it has overflowed")
        return x

    def momentum_step(self, x: Any) -> Any:
        for _ in tf.range(3):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(tf.nn.gelu(x @ self.weights) - x))
            gradient = tape.gradient(loss, self.weights)
            if tf.norm(gradient) > 0.5:
                gradient *= 0.5 / tf.norm(gradient)
            self.weights.assign_sub(0.1 * self.velocity.assign(0.9 * self.velocity + gradient))
        return x @ self.weights

    def recurrent_gradient(self, x: Any) -> Any:
        with tf.GradientTape() as tape:
            state = self.mean[None]
            for row in x:
                state = tf.tanh(state @ self.weights + row)
            loss = tf.reduce_sum(state * state)
        return loss, self.weights.assign_sub(tape.gradient(loss, self.weights))


def export(folder: Path, name: str) -> Export:
    def signature_of(module: Functions) -> Any:
        converted = tf.function(getattr(module, name))

        def run(x: Any) -> dict[str, Any]:
            return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(converted(x)))}

        return tf.function(run).get_concrete_function(tf.TensorSpec([None, 6], name="x"))

    def sample(rows: int) -> Sample:
        module = Functions()
        results = signature_of(module)(noise(rows, 6))
        return Sample([noise(rows, 6)], [results[key].numpy() for key in sorted(results)])

    module = Functions()
    tf.saved_model.save(module, str(folder / "model"), signature_of(module))
    return Export(folder / "model", [sample(1), sample(7)])
