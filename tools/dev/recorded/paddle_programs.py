"""Paddle's control flow, arrays and decoders, as it converts them from Python."""

from typing import Any

import paddle
from paddle import nn

from .archive import i64, reals
from .paddle_recorder import converted, static


@converted(reals(3, 4), open_batch=True)
class Branches(nn.Layer):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        if x.sum() > 0:
            y = x * 2
            if x.max() > 100:
                y = y - 1
        else:
            y = x[:, :2].tile([1, 2])
        if x.min() > 0:
            x = paddle.concat([x, x])
        return x, y


@converted(reals(3, 4), i64([5]), open_batch=True)
class Loops(nn.Layer):  # type: ignore[misc]
    def forward(self, x: Any, count: Any) -> Any:
        total = paddle.zeros([4])
        for i in range(paddle.shape(x)[0]):
            total = total * 0.5 + x[i]
            assert total.max() < 100
        steps, y = paddle.zeros([1], "int64"), x.abs()
        while y.sum() < 500:
            y, steps = y * 2, steps + 1
            if steps > count:
                break
        return total, steps, y


@converted(reals(3, 4), open_batch=True)
class Arrays(nn.Layer):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        rows = []
        for i in range(paddle.shape(x)[0]):
            rows.append(x[i] * 2)
        return paddle.stack(rows), paddle.concat(rows), rows[0], rows[-1]


@static(reals(3, 4), i64([1]))
def written_arrays(x: Any, place: Any) -> Any:
    array = paddle.tensor.create_array("float32")
    for i in range(3):
        paddle.tensor.array_write(x[i] + i, paddle.full([1], i, "int64"), array)
    paddle.tensor.array_write(-x[0], place, array)
    return paddle.tensor.array_read(array, place + 1), paddle.tensor.array_length(array), paddle.concat(array)


@converted(reals(2, 5, 4), open_batch=True)
class Cells(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.BiRNN(nn.LSTMCell(4, 3), nn.LSTMCell(4, 3))

    def forward(self, x: Any) -> Any:
        return self.layer(x)[0]


@converted(reals(2, 5, 8), open_batch=True)
class Encoder(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(8, 2, 12)
        self.eval()

    def forward(self, x: Any) -> Any:
        return self.layer(x)


@converted(reals(2, 2, 9), open_batch=True)
class Causal(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv1D(2, 3, 3), nn.Conv1D(3, 1, 2, dilation=2)

    def forward(self, x: Any) -> Any:
        return self.second(paddle.tanh(self.first(nn.functional.pad(x, [4, 0], data_format="NCL"))))


@static(reals(1, 3, 32, 32))
def marks_dark_places(x: Any) -> Any:
    """This and the next stand in for PaddleOCR's models, in the test of samples/read_text."""
    return nn.functional.sigmoid(nn.functional.max_pool2d(-9 * x.mean(1, True), [1, 17], 1, [0, 8]))


@static(reals(1, 3, 48, 32))
def names_colours(x: Any) -> Any:
    """The class of each column is a blank for white, and then blue, green and red."""
    columns = nn.functional.avg_pool2d(x[:, :, 22:26], [4, 8])[:, :, 0].transpose([0, 2, 1])
    return paddle.concat([columns.min(-1, True) + 1, columns], -1)


@converted(reals(2, 6), open_batch=True, only_old=True)
class Beams(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.cell, self.embedding, self.scores = nn.GRUCell(4, 6), nn.Embedding(9, 4), nn.Linear(6, 9)

    def forward(self, state: Any) -> Any:
        decoder = nn.BeamSearchDecoder(self.cell, 0, 1, 3, self.embedding, self.scores)
        tokens, last = nn.dynamic_decode(decoder, state, 5)
        return tokens, last.log_probs
