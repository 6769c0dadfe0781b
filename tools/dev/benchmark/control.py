"""The section on tiny graphs for control, against the C that CasADi generates for the same mathematics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import builds, programs
from .dynamic import compare
from .models import Model
from .networks import Arrays
from .programs import Contender
from .settings import Rows, Settings

Equations = Callable[..., dict[str, Any]]  # From the module casadi and the inputs, to the outputs by name.
STEP = 0.01


def pendulum(ca: Any, x: Any, u: Any) -> dict[str, Any]:
    def rates(x: Any) -> Any:
        s, c = ca.sin(x[0] - x[1]), ca.cos(x[0] - x[1])
        f1 = u[0] - s * x[3] * x[3] - 2 * 9.81 * ca.sin(x[0])
        f2 = u[1] + s * x[2] * x[2] - 9.81 * ca.sin(x[1])
        d = 2 - c * c
        return ca.vertcat(x[2], x[3], (f1 - c * f2) / d, (2 * f2 - c * f1) / d)

    k1 = rates(x)
    k2 = rates(x + STEP / 2 * k1)
    k3 = rates(x + STEP / 2 * k2)
    after = x + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + rates(x + STEP * k3))
    return {"next": after, "a": ca.jacobian(after, x), "b": ca.jacobian(after, u)}


def kalman_update(ca: Any, moved: Any, p: Any, f: Any, h: Any, surprise: Any) -> dict[str, Any]:
    ahead = f @ p @ f.T + 1e-4 * ca.SX.eye(12)
    hp = h @ ahead
    # An LDL factorisation takes fewer operations than CasADi's general solve, and does not pivot.
    s = hp @ h.T + 0.01 * ca.SX.eye(6)
    gain = ca.ldl_solve(hp, *ca.ldl(ca.triu2symm(ca.triu(s)))).T
    return {"estimate": moved + gain @ surprise, "spread": ahead - gain @ hp}


def quadrotor(ca: Any, x: Any, p: Any, u: Any, z: Any) -> dict[str, Any]:
    s, c = ca.sin(x[6:9]), ca.cos(x[6:9])
    thrust = ca.vertcat(c[0] * s[1] * c[2] + s[0] * s[2], c[0] * s[1] * s[2] - s[0] * c[2], c[0] * c[1]) * u[0]
    turning = s[0] * x[10] + c[0] * x[11]
    angles = ca.vertcat(x[9] + turning * s[1] / c[1], c[0] * x[10] - s[0] * x[11], turning / c[1])
    spin = ca.vertcat(u[1] - 0.7 * x[10] * x[11], u[2] + 0.7 * x[9] * x[11], u[3])
    moved = x + STEP * ca.vertcat(x[3:6], thrust - ca.DM([0, 0, 9.81]), angles, spin)
    h = ca.jacobian(ca.vertcat(x[:3], x[6:9]), x)
    return kalman_update(ca, moved, p, ca.jacobian(moved, x), h, z - h @ moved)


def dense_kalman(ca: Any, x: Any, p: Any, f: Any, h: Any, z: Any) -> dict[str, Any]:
    return kalman_update(ca, f @ x, p, f, h, z - h @ (f @ x))


def contenders(equations: Equations, inputs: Arrays, settings: Settings) -> tuple[Contender, Contender]:
    import casadi as ca

    # CasADi's matrices are column-major, so each crosses the interface transposed.
    symbols = [ca.SX.sym(name, *array.shape[::-1]) for name, array in inputs.items()]
    results = equations(ca, *(each if each.is_column() else each.T for each in symbols))
    function = ca.Function("step", symbols, [ca.densify(each.T) for each in results.values()], {"cse": True})
    values = function.call([array.T for array in inputs.values()])
    outputs = {name: np.squeeze(value.full().T) for name, value in zip(results, values, strict=True)}
    name = equations.__name__
    model = Model(name, builds.GRAPHS / f"{name}.ingot", settings.folder / name, inputs, outputs, largest_error=1e-10)
    folder = model.folder / "casadi"

    def make() -> None:
        generator = ca.CodeGenerator("step.c")
        generator.add(function)
        generator.generate(f"{folder}/")
        sources = [builds.NATIVE / "harness.c", builds.NATIVE / "casadi_engine.c", folder / "step.c"]
        builds.run("cc", "-O2", "-march=native", *sources, "-o", "program", "-lm", "-pthread", cwd=folder)

    builds.keep(folder, [function.serialize(), ca.__version__, builds.native_sources()], make)
    return Contender("casadi", model, (folder / "program",)), programs.ingot(model, replace(settings, cpu="native"))


def time_control(settings: Settings) -> Rows:
    def drawn(**shapes: tuple[int, ...]) -> Arrays:
        random = np.random.default_rng(0)
        arrays = {name: random.uniform(-1, 1, shape) for name, shape in shapes.items()}
        return {name: array @ array.T if name == "p" else array for name, array in arrays.items()}

    state: dict[str, tuple[int, ...]] = {"x": (12,), "p": (12, 12)}
    pairs = {
        "Double pendulum: RK4 with Jacobians": contenders(pendulum, drawn(x=(4,), u=(2,)), settings),
        "Quadrotor: extended Kalman step": contenders(quadrotor, drawn(**state, u=(4,), z=(6,)), settings),
        "Dense Kalman step": contenders(dense_kalman, drawn(**state, f=(12, 12), h=(6, 12), z=(6,)), settings),
    }
    return (row for name, (casadi, ingot) in pairs.items() for row in compare(name, casadi, ingot, settings))
