"""Every operator, function, type and constant of the language. Names are in lower case, and match in any case."""

import math
import operator
from functools import partial
from importlib import import_module

import numpy as np

from neyman.data.expressions import arithmetic, lists
from neyman.data.expressions.arithmetic import Operation, bitwise, dividing, exact, logical, quotient, real, shifting
from neyman.data.expressions.comparisons import comparing
from neyman.data.expressions.values import Value

COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
CONSTANTS = {"pi": math.pi, "m_pi": math.pi, "true": 1, "false": 0}  # a column of the same name wins
CONSTANT_FUNCTIONS = {"pi": math.pi, "twopi": 2 * math.pi, "piover2": math.pi / 2, "e": math.e}

_INTEGER_TYPES = "int long short char signed unsigned size_t int_t uint_t long_t ulong_t long64_t ulong64_t"
TYPES = {  # and the conversion that each stands for
    **dict.fromkeys([*_INTEGER_TYPES.split(), "int32_t", "uint32_t", "int64_t", "uint64_t"], "int"),
    **{name + suffix: name for name in ("float", "double", "bool") for suffix in ("", "_t")},
}

_OF_ONE_REAL = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p floor ceil trunc fabs sign"
_OF_ANGLES = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_SPECIAL = {"erf": "erf", "erfc": "erfc", "tgamma": "gamma", "lgamma": "gammaln"}


def _special(name: str, x: np.ndarray) -> np.ndarray:
    return getattr(import_module("scipy.special"), name)(x)  # which is slow to import, and seldom used


def _asking(question: np.ufunc) -> Operation:
    return lambda value: Value(question(value.reals()), value.counts)


_times = exact(np.multiply, operator.mul)

# By name and number of operands.
OPERATIONS: dict[tuple[str, int], Operation] = {
    ("+", 1): exact(np.positive),
    ("-", 1): exact(np.negative),
    ("!", 1): lambda value: Value(value.reals() == 0, value.counts),
    ("~", 1): bitwise(np.invert),
    ("+", 2): exact(np.add, operator.add),
    ("-", 2): exact(np.subtract, operator.add),
    ("*", 2): _times,
    ("/", 2): real(np.divide),
    ("%", 2): dividing(lambda a, b: np.sign(a) * (np.abs(a) % np.abs(b)), np.fmod),
    ("**", 2): exact(np.power, operator.pow),  # the parser leaves it only the small whole exponents
    ("<<", 2): shifting(_times),
    (">>", 2): shifting(exact(np.floor_divide)),
    ("&", 2): bitwise(np.bitwise_and),
    ("^", 2): bitwise(np.bitwise_xor),
    ("|", 2): bitwise(np.bitwise_or),
    ("&&", 2): logical(np.logical_and),
    ("||", 2): logical(np.logical_or),
    ("?", 3): arithmetic.choose,
    ("[", 2): lists.subscript,
    **{(sign, 2): comparing(getattr(operator, name)) for sign, name in COMPARISONS.items()},
    # Conversions
    ("int", 1): Value.truncated,
    ("float", 1): real(lambda x: x.astype(np.float32).astype(float)),
    ("double", 1): real(np.positive),
    ("bool", 1): logical(np.asarray),
    # Functions of numbers
    **{(name, 1): real(getattr(np, name)) for name in f"{_OF_ONE_REAL} {_OF_ANGLES}".split()},
    **{(name, 2): real(getattr(np, name)) for name in ("atan2", "hypot", "fmod", "copysign", "pow", "power")},
    **{(name, 1): real(partial(_special, own)) for name, own in _SPECIAL.items()},
    **{(name, 1): _asking(getattr(np, name)) for name in ("isnan", "isinf", "isfinite")},
    ("round", 1): real(arithmetic.rounded),
    ("sq", 1): real(np.square),
    ("abs", 1): exact(np.abs),
    ("min", 2): exact(np.minimum),
    ("max", 2): exact(np.maximum),
    ("div", 2): dividing(quotient, lambda a, b: np.trunc(a / b)),
    ("mod", 2): dividing(np.mod, np.mod),
    ("where", 3): arithmetic.choose,
    ("deltaphi", 2): real(arithmetic.delta_phi),
    ("deltar", 4): real(lambda eta1, eta2, phi1, phi2: np.hypot(eta1 - eta2, arithmetic.delta_phi(phi1, phi2))),
    # Functions of lists
    ("size", 1): lists.size,
    ("len", 1): lists.size,
    ("empty", 1): lambda own: Value(lists.size(own).data == 0),
    ("at", 2): lists.take,
    ("at", 3): lists.take_or,
    ("front", 1): lambda own: lists.take(own, Value(0 * lists.size(own).data)),
    ("back", 1): lambda own: lists.take(own, Value(lists.size(own).data - 1)),
    ("take", 2): lists.take_each,
    ("sum", 1): lists.total,
    ("mean", 1): lists.mean,
    ("min", 1): partial(lists.extreme, np.minimum),
    ("max", 1): partial(lists.extreme, np.maximum),
    ("argmin", 1): partial(lists.place_of_extreme, np.minimum),
    ("argmax", 1): partial(lists.place_of_extreme, np.maximum),
    ("any", 1): lambda own: Value(lists.count_true(own) > 0),
    ("all", 1): lambda own: Value(lists.count_true(own) == own.counts),
}
