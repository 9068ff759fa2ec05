"""The network's arithmetic: its layers, its gradient and its optimiser.

Two layers read the window. A third joins that summary with what is known of each target time. It is written out
because scikit-learn's network has no quantile loss and cannot share one reading of a window between steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.distribution import KNOTS, normal_scores

Weights = dict[str, Floats]

WIDTH, JOINT_WIDTH = 80, 64
LEARNING_RATE = 0.006
_NORMAL, _LEVELS = normal_scores(KNOTS), np.array(KNOTS, np.float32)


@dataclass(frozen=True)
class Batch:
    window: Floats  # [rows, origin variables]
    ahead: Floats  # [rows * steps, step variables]
    steps: Ints  # [steps]; the group of each


@dataclass(frozen=True)
class Examples:
    batch: Batch
    y: Floats  # [rows, steps]
    weights: Floats  # [rows, steps]


def forward(w: Weights, batch: Batch) -> tuple[Floats, tuple[Floats, Floats, Floats]]:
    """The quantiles [rows, steps, KNOTS], and the hidden layers that the gradient needs."""
    shape = len(batch.window), len(batch.steps), -1
    first = np.maximum(batch.window @ w["first"], 0)
    second = np.maximum(first @ w["second"] + w["bias"], 0)
    second += first
    joint: Floats = (batch.ahead @ w["ahead"]).reshape(shape)
    joint += (second @ w["summary"])[:, None]
    joint += w["step"][batch.steps]
    joint = np.maximum(joint, 0, out=joint).reshape(len(batch.ahead), -1)
    out = (joint @ w["out"]).reshape(shape)
    out += (second @ w["shift"][batch.steps].T + batch.window @ w["skip"][batch.steps].T)[..., None]
    out += w["start"]
    return out, (first, second, joint)


def backward(w: Weights, examples: Examples, d: Weights) -> None:
    """Write into ``d`` the gradient of the quantile losses."""
    batch = examples.batch
    out, (first, second, joint) = forward(w, batch)
    d_out = (out > examples.y[..., None]) - _LEVELS
    d_out *= examples.weights[..., None]

    flat = d_out.reshape(len(joint), -1)
    d_shift = (flat @ np.ones(flat.shape[1], flat.dtype)).reshape(examples.y.shape)  # a product sums faster than sum()
    d_joint = flat @ w["out"].T
    d_joint *= joint > 0
    by_step = d_joint.reshape(*d_shift.shape, -1)
    d_summary = np.einsum("rsk->rk", by_step)
    d_second = d_summary @ w["summary"].T + d_shift @ w["shift"][batch.steps]
    d_inner = d_second * (second > first)
    d_first = (d_inner @ w["second"].T + d_second) * (first > 0)
    member = (np.arange(len(w["step"]))[:, None] == batch.steps).astype(d_shift.dtype)  # [groups, steps]
    d["step"][:] = member @ by_step.sum(axis=0)
    d["shift"][:] = member @ (d_shift.T @ second)
    d["skip"][:] = member @ (d_shift.T @ batch.window)
    d["start"][:] = np.ones(len(flat), flat.dtype) @ flat
    d["out"][:] = joint.T @ flat
    d["ahead"][:] = batch.ahead.T @ d_joint
    d["summary"][:] = second.T @ d_summary
    d["second"][:] = first.T @ d_inner
    d["bias"][:] = d_inner.sum(axis=0)
    d["first"][:] = batch.window.T @ d_first


def layer_shapes(batch: Batch, steps: int) -> dict[str, tuple[int, ...]]:
    inputs = batch.window.shape[1]
    return {
        "first": (inputs, WIDTH),
        "second": (WIDTH, WIDTH),
        "summary": (WIDTH, JOINT_WIDTH),
        "ahead": (batch.ahead.shape[1], JOINT_WIDTH),
        "out": (JOINT_WIDTH, len(_NORMAL)),
        "bias": (WIDTH,),
        "step": (steps, JOINT_WIDTH),
        "shift": (steps, WIDTH),
        "skip": (steps, inputs),
        "start": _NORMAL.shape,
    }


def _views(flat: Floats, shapes: dict[str, tuple[int, ...]]) -> Weights:
    sizes = [np.prod(shape) for shape in shapes.values()]
    parts = np.split(flat, np.cumsum(sizes)[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def train(batches: Sequence[Examples], steps: int, updates: int, decay: float, rng: np.random.Generator) -> Weights:
    """AdamW with a warm-up and a falling rate, on one flat vector that holds every layer."""
    shapes = layer_shapes(batches[0].batch, steps)
    size = sum(int(np.prod(shape)) for shape in shapes.values())
    flat, gradient, momentum, power = np.zeros((4, size), np.float32)
    pace = np.ones_like(flat)
    w, d, paces = (_views(vector, shapes) for vector in (flat, gradient, pace))
    for name, gain in (("first", 0.5), ("second", 0.5), ("summary", 0.5), ("ahead", 0.7), ("out", 0.1)):
        w[name][:] = rng.normal(0, gain / np.sqrt(shapes[name][0]), shapes[name])
    w["start"][:] = _NORMAL
    # Many inputs that move together add up, so wide layers take smaller steps; those that feed the output, more so.
    for name in ("first", "second", "summary"):
        paces[name][:] = min(1, np.sqrt(32 / shapes[name][0]))
    for name in ("skip", "shift"):
        paces[name][:] = 0.3 * min(1, np.sqrt(32 / shapes[name][1]))

    order = np.concatenate([rng.permutation(len(batches)) for _ in range(updates // len(batches) + 1)])
    for t in range(1, updates + 1):
        backward(w, batches[int(order[t - 1])], d)
        rate = LEARNING_RATE * min(t / (0.05 * updates), 1.02 - t / updates)
        momentum += 0.1 * (gradient - momentum)
        power += 0.01 * (gradient * gradient - power)
        flat[: -len(_NORMAL)] *= 1 - rate * decay
        flat -= rate * (1 - 0.99**t) ** 0.5 / (1 - 0.9**t) * pace * momentum / (np.sqrt(power) + 1e-6)
    return w
