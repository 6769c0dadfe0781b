"""TensorFlow's control flow, lists, variables, optimisers and printing, in both its generations."""

from typing import Any

import tensorflow as tf

from .archive import f32, fractions, i32, others, reals
from .tensorflow_operators import each, raw, with_gradients
from .tensorflow_recorder import old, saved, tf1


@saved(reals(3, 2), i32(2), open_batch=True)
def branches(x: Any, i: Any) -> Any:
    y = -x
    if i > 1:
        y = x[1:] if x[0, 0] > 0 else x * 2
    sides = [lambda: x + 1, lambda: x * x, lambda: -x, lambda: x / 2]
    return y, [tf.switch_case(number, sides) for number in (i, i - 1, i + 7, -i)]


@saved(i32(1), calls=2, total=0.5)
def branches_with_effects(i: Any, total: Any) -> Any:
    if i > 0:
        total.assign_add(2.0)
    tf.switch_case(i, [lambda: total.assign(0.0), lambda: total.assign(total * 3)])
    return total + 0


@saved(fractions(3), i32(27))
def loops(a: Any, n: Any) -> Any:
    root, steps = tf.ones_like(a), 0
    while tf.reduce_max(abs(root * root - a)) > 1e-5:
        root = (root + a / root) / 2
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    total = 0
    for i in tf.range(steps):
        if i % 3 == 0:
            continue
        for j in tf.range(i):
            total += j
        if total > 500:
            break
    return root, steps, total


@saved(reals(4, 3), open_batch=True)
def arrays(x: Any) -> Any:
    grown, kept = tf.TensorArray(x.dtype, 0, dynamic_size=True), tf.TensorArray(x.dtype, 0, dynamic_size=True)
    joined = x[:1]
    for i in tf.range(tf.shape(x)[0]):
        tf.autograph.experimental.set_loop_options(shape_invariants=[(joined, tf.TensorShape([None, 3]))])
        grown = grown.write(i, x[i] * 2)
        joined = tf.concat([joined, x[i : i + 1]], 0)
        if x[i, 0] > 0:
            kept = kept.write(kept.size(), x[i])
    rows = tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x)
    return (
        [grown.stack(), grown.concat(), kept.stack(), joined, rows.gather([2, 0]), rows.scatter([1], -x[:1]).stack()],
        [tf.map_fn(tf.tanh, x), tf.scan(lambda total, row: total * row + 1, x), tf.foldl(tf.maximum, x)],
    )


@saved(reals(4, 3), others(4, 3))
def gradients_from_outputs(gradients: Any, outputs: Any) -> Any:
    return each("EluGrad SeluGrad", gradients=gradients, outputs=outputs)


@saved(reals(4, 3))
def lists(x: Any) -> Any:
    typed = {"element_shape": [3], "element_dtype": x.dtype}
    placed = {"tensor": x[:2], "indices": [2, 0], "element_shape": [3]}
    made = [raw.TensorListScatterV2(**placed, num_elements=4), raw.TensorListScatter(**placed)]
    made += [raw.TensorListResize(input_handle=made[0], size=size) for size in (2, 6)]
    held = [raw.OptionalHasValue(optional=each) for each in (raw.OptionalFromValue(components=[x]), raw.OptionalNone())]
    return held, [raw.TensorListStack(input_handle=handle, **typed) for handle in made]


@saved(reals(5, 2, 3), others(3, 3), open_batch=True)
def gradients_of_control_flow(x: Any, w: Any) -> Any:
    def recurrence(x: Any, w: Any) -> Any:
        return tf.scan(lambda state, row: tf.tanh(state @ w + row), x)

    def choice(x: Any, w: Any) -> Any:
        return tf.cond(x[0, 0, 0] < 9, lambda: tf.exp(x) * w[0], lambda: x + w[1])

    def powers(x: Any, w: Any) -> Any:
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y * x + w[0])), (0, x))[1]

    return [with_gradients(function, x, w) for function in (recurrence, choice, powers)]


@saved(reals(2, 3), i32([1, 3]), calls=3, v=others(4, 3), count=0)
def variables(x: Any, rows: Any, v: Any, count: Any) -> Any:
    before = v + 0
    count.assign_add(1)
    v.assign_sub(x[:1] * tf.ones([4, 1]))
    v[0, 1:].assign(x[1, :2])
    for name in ("Update", "Add", "Sub", "Mul", "Max", "Min"):
        getattr(raw, "ResourceScatter" + name)(resource=v.handle, indices=(rows + len(name)) % 4, updates=x + v[2])
    for name in ("Update", "Add", "Sub"):
        getattr(raw, "ResourceScatterNd" + name)(ref=v.handle, indices=[rows % 3], updates=x[0, :1] * len(name))
    return (
        [before, v + 0, count + 0, v.sparse_read(rows), v.gather_nd([rows % 3])],
        [raw.VariableShape(input=v.handle), raw.VarIsInitializedOp(resource=v.handle)],
    )


def optimiser_steps(prefix: str, make: Any, gradient: Any) -> list[Any]:
    """`make` gives a variable as the operators take it."""
    adam = {"beta1_power": 0.8, "beta2_power": 0.9, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-3}
    steps = [
        ("Momentum", "var accum", {"momentum": 0.9}),
        ("Momentum", "var accum", {"momentum": 0.9, "use_nesterov": True}),
        ("Adam", "var m v", adam),
        ("Adam", "var m v", adam | {"use_nesterov": True}),
        ("RMSProp", "var ms mom", {"rho": 0.9, "momentum": 0.5, "epsilon": 1e-3}),
        ("Adagrad", "var accum", {}),
    ]
    if prefix == "ResourceApply":
        steps += [("KerasMomentum", "var accum", {"momentum": 0.9, "use_nesterov": flag}) for flag in (False, True)]
        steps += [("AdagradV2", "var accum", {"epsilon": 0.1})]
    done = [getattr(raw, prefix + "GradientDescent")(var=make(), alpha=0.1, delta=gradient)]
    for name, slots, settings in steps:
        done.append(
            getattr(raw, prefix + name)(**{slot: make() for slot in slots.split()}, lr=0.1, grad=gradient, **settings)
        )
    return done


@saved(reals(3), calls=3, **dict[str, Any]({f"v{i}": fractions(3) for i in range(22)}))
def optimisers(gradient: Any, **state: Any) -> Any:
    unused = [variable.handle for variable in state.values()]
    optimiser_steps("ResourceApply", unused.pop, gradient)
    return [variable + 0 for variable in state.values()]


@saved(i32([[1, 2, 3], [4, 5, 6]]), f32(2.5), prints=True)
def printing(table: Any, x: Any) -> Any:
    tf.debugging.assert_positive(x, "x must be positive")
    tf.print("a {brace}", x, x > 0, table)
    tf.print(tf.range(9) * table[0, 1], tf.stack([table, -table]), sep=" | ")
    tf.print(tf.tile(table, [4, 1]), summarize=1)
    for i in tf.range(2):
        tf.print(tf.strings.join(["row ", tf.as_string(i)]), table[i], end=";\n")
    return x


@saved(reals(2, 9, 8, 3), open_batch=True, kernel=others(3, 3, 3, 16), planes=reals(3, 3, 16, 1), dense=others(16, 2))
def classifier(x: Any, kernel: Any, planes: Any, dense: Any) -> Any:
    hidden = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"), name="hidden")
    pooled = tf.nn.max_pool2d(tf.nn.depthwise_conv2d(hidden, planes, [1, 1, 1, 1], "SAME"), 2, 2, "VALID")
    return tf.reduce_mean(pooled, [1, 2]) @ dense


@saved(reals(4, 5, 1), open_batch=True)
def fitted_image(x: Any) -> Any:
    return tf.image.resize_with_pad(x, 6, 6)


@saved(reals(12, 2), open_batch=True, kernel=others(3, 2, 2))
def causal(x: Any, kernel: Any) -> Any:
    return tf.cumsum(tf.nn.conv1d(tf.pad(x, [[2, 0], [0, 0]])[None], kernel, 1, "VALID")[0])


@old(reals(4, 3), i32(3), open_batch=True, frozen=True)
def old_control_flow(x: Any, n: Any) -> Any:
    def trip(i: Any, y: Any) -> Any:
        inner = tf1.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, z * 0.5 + x), (0, y))[1]
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: inner + 1, lambda: tf.cond(n > 2, lambda: -inner, lambda: x))

    first = tf.cond(n > 0, lambda: (x * 2, tf.constant(1)), lambda: (x, n))
    second = tf.cond(n > 0, lambda: first[0] + 1, lambda: x)
    return first, second, tf1.while_loop(lambda i, _: i < n, trip, (0, x))[1]


@old(reals(4, 3), open_batch=True, frozen=True)
def old_arrays(x: Any) -> Any:
    def trip(i: Any, array: Any) -> Any:
        return i + 1, array.write(i, x[i] * 2)

    grown = tf1.while_loop(
        lambda i, _: i < tf.shape(x)[0],
        trip,
        (0, tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False)),
    )[1]
    return tf.scan(lambda total, row: total * row + 1, x), grown.stack(), grown.concat(), grown.size()


@old(reals(3), calls=3)
def old_variables(x: Any) -> Any:
    def make() -> Any:
        return tf1.Variable(fractions(3), use_resource=False)

    return (
        optimiser_steps("Apply", make, x),
        [
            tf1.assign_add(make(), x),
            tf1.assign_sub(make(), x),
            tf1.assign(make(), x),
            tf1.is_variable_initialized(make()),
        ],
        [each(name, ref=make(), indices=[2], updates=x[:1]) for name in ("ScatterUpdate", "ScatterAdd", "ScatterSub")],
        tf1.get_variable("resource", initializer=others(3), use_resource=True) * make(),
    )


@old(reals(4, 3), calls=2)
def old_order_of_effects(x: Any) -> Any:
    mean = tf1.Variable(others(3), use_resource=False)
    before = x - mean
    with tf.control_dependencies([before]):
        update = tf1.assign_add(mean, tf.reduce_mean(x, 0))
    with tf.control_dependencies([update]):
        return before, x - mean, tf.identity(mean)


@saved(reals(4, 3), i32(-1), i32(2))
def slices_to_the_end(x: Any, rest: Any, count: Any) -> Any:
    return tf.slice(x, [1, 0], [rest, 2]), tf.slice(x, [count, 1], [rest, count])


@old(reals(6, 4), fractions(6, 2), calls=4, open_batch=True)
def old_training(x: Any, y: Any) -> Any:
    weights = tf1.Variable(others(4, 2), use_resource=False)
    loss = tf.reduce_mean(tf.square(tf.sigmoid(x @ weights) - y))
    with tf.control_dependencies([loss]):
        step = tf1.train.AdamOptimizer(0.1).minimize(loss)
    with tf.control_dependencies([step]):
        return loss + 0


@old(i32([4, 5]), frozen=True, prints=True)
def old_printing(x: Any) -> Any:
    return tf1.Print(x, [x], "x is ")
