"""The designed losses of Moustakides and Basioti (2019).

For an increasing ω and a negative ρ, let ψ′(z) = ρ(z) and φ′(z) = −ω⁻¹(z) ρ(z). Then
E0[φ(u(X))] + E1[ψ(u(X))] is least at u = ω(r), where r = f1/f0.

Here a loss is a function of a learner's raw output s. For a loss that estimates the ratio,
s = log r and z = ω(eˢ), so dψ/ds = −g(s) and dφ/ds = eˢ g(s) with g = −ρ(z) dz/ds.

To choose: cross-entropy has bounded slopes and is the safest. The exponential loss weighs the
tails more. Mean square cares only about large r. Hinge and linear find just the sign of log r.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import final

import numpy as np

from neyman.errors import NeymanError, require_number
from neyman.hints import AnyArray

_LARGEST_EXPONENT = 20.0  # keeps squared gradients within float32
_SMALLEST_RATIO = 1e-3  # stands for a zero from the authors' unit max(w, 0); a judgement, as 1/z scales the slopes
_STEEPEST = 30.0  # a judgement: a lower cap changes the loss at ordinary ratios, and a higher one lets one row steer
_GRID: np.ndarray = np.linspace(-15.0, 15.0, 1201)  # of log r, where a loss with no closed form is tabulated


class Loss(ABC):
    """A pair φ, ψ, for a learner's `loss`. It comes from one of the static methods, or is given by name.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> kernel = ny.Kernel(loss=ny.Loss.exponential(0.5))
    >>> model = ny.fit(rng.normal(0, 1, 300), rng.normal(1, 1, 300), learner=kernel)
    >>> (model.log_ratio([-1, 2]) > 0).tolist()
    [False, True]
    """

    # Instances are hashable, so a compiled training loop is reused for an equal loss.
    estimates_ratio = True

    @abstractmethod
    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """φ and ψ at the raw output s, each up to a constant."""

    @abstractmethod
    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        """dφ/ds and dψ/ds, for a NumPy or a JAX array."""

    def score(self, s: AnyArray) -> AnyArray:
        """The raw output as log r, or as a score with the sign of log r."""
        return s

    def with_authors_output(self) -> Loss:
        """The same loss behind the authors' output unit, which differs from ours for the power losses alone."""
        return self

    def tempered(self) -> Loss:
        """The same loss until a slope reaches 30; past that, both slopes are scaled down together.

        This changes g alone, so the optimum stays at log r. Without it a sample's loss has no lower bound
        wherever one class has rows and the other has none, and a network runs away there.
        """
        return _Tempered(self) if self.estimates_ratio else self

    @staticmethod
    def power(alpha: float) -> Loss:
        """φ = z^(2+α)/(2+α) and ψ = −z^(1+α)/(1+α), with z = r.

        Parameters
        ----------
        alpha
            From −10 to 10. The larger it is, the more large ratios count.
        """
        return _Power(_finite(alpha))

    @staticmethod
    def mean_square() -> Loss:
        """φ = z²/2 and ψ = −z, with z = r."""
        return _Power(0.0)

    @staticmethod
    def exponential(alpha: float = 0.5) -> Loss:
        """φ = e^((1−α)z)/(1−α) and ψ = e^(−αz)/α, with z = log r.

        Parameters
        ----------
        alpha
            From −10 to 10. At ½ the two hypotheses are treated alike.
        """
        return _Exponential(_finite(alpha))

    @staticmethod
    def cross_entropy() -> Loss:
        """φ = −log(1−z) and ψ = −log z, with z = r/(1+r)."""
        return _CrossEntropy()

    @staticmethod
    def hinge() -> Loss:
        """φ = max(1+z, 0) and ψ = max(1−z, 0)."""
        return _Hinge()

    @staticmethod
    def linear() -> Loss:
        """φ = z and ψ = −z, with z = tanh s."""
        return _Linear()

    @staticmethod
    def design(omega: Callable[[float], float], rho: Callable[[float], float]) -> Loss:
        """The loss whose optimum is ω(r).

        Parameters
        ----------
        omega
            ω, a strictly increasing function of one positive number.
        rho
            ρ, a negative function of one number.

        Examples
        --------
        >>> import math
        >>> import neyman as ny
        >>> ny.Loss.design(omega=math.atan, rho=lambda z: -1.0)
        designed
        """
        return _Designed(tuple(_tabulate_log_g(omega, rho)))


@final
@dataclass(frozen=True)
class _Exponential(Loss):
    alpha: float

    def __repr__(self) -> str:
        return f"exponential({self.alpha:g})"

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _integral_of_exp(1 - self.alpha, s), -_integral_of_exp(-self.alpha, s)

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        return _slopes_from_log_g(-self.alpha * s, s)


@final
@dataclass(frozen=True)
class _Power(Loss):
    alpha: float
    rectified: bool = False  # z = max(s, 0) in place of z = eˢ

    def __repr__(self) -> str:
        return f"power({self.alpha:g})" if self.alpha else "mean_square"

    def with_authors_output(self) -> Loss:
        return _Power(self.alpha, rectified=True)

    def score(self, s: AnyArray) -> AnyArray:
        xp = s.__array_namespace__()
        return xp.log(xp.maximum(s, _SMALLEST_RATIO)) if self.rectified else s

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _Exponential(-1 - self.alpha).values(self.score(s))

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        phi, psi = _Exponential(-1 - self.alpha).slopes(self.score(s))
        xp = s.__array_namespace__()
        chain = xp.greater(s, 0) / xp.maximum(s, _SMALLEST_RATIO) if self.rectified else 1.0
        return phi * chain, psi * chain


@final
@dataclass(frozen=True)
class _CrossEntropy(Loss):
    def __repr__(self) -> str:
        return "cross_entropy"

    def tempered(self) -> Loss:
        return self

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        phi = np.maximum(s, 0) + np.log1p(np.exp(-np.abs(s)))
        return phi, phi - s

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        half = s.__array_namespace__().tanh(s / 2) / 2
        return half + 0.5, half - 0.5


@final
@dataclass(frozen=True)
class _Hinge(Loss):
    estimates_ratio = False

    def __repr__(self) -> str:
        return "hinge"

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(1 + s, 0), np.maximum(1 - s, 0)

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        xp = s.__array_namespace__()
        return 1.0 * xp.greater(s, -1), -1.0 * xp.less(s, 1)


@final
@dataclass(frozen=True)
class _Linear(Loss):
    estimates_ratio = False

    def __repr__(self) -> str:
        return "linear"

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.tanh(s), -np.tanh(s)

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        slope = 1 - s.__array_namespace__().tanh(s) ** 2
        return slope, -slope


@final
@dataclass(frozen=True)
class _Designed(Loss):
    """Interpolating g does not move the optimum, which is at s = log r for every positive g."""

    log_g: tuple[float, ...] = field(repr=False)

    def __repr__(self) -> str:
        return "designed"

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _integrated_slopes(self, s)

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        xp = s.__array_namespace__()
        s = xp.clip(s, _GRID[0], _GRID[-1])
        return _slopes_from_log_g(xp.interp(s, _GRID, np.array(self.log_g)), s)


@final
@dataclass(frozen=True)
class _Tempered(Loss):
    loss: Loss

    def values(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _integrated_slopes(self, s)

    def slopes(self, s: AnyArray) -> tuple[AnyArray, AnyArray]:
        xp = s.__array_namespace__()
        phi, psi = self.loss.slopes(s)
        steepest = xp.clip(xp.maximum(phi, -psi), 1e-30, _STEEPEST)
        return steepest * xp.exp(xp.minimum(s, 0)), -steepest * xp.exp(xp.minimum(-s, 0))


def as_loss(loss: Loss | str) -> Loss:
    """A loss from its name, as in "hinge", "exponential" or "power(-0.5)"."""
    if isinstance(loss, Loss):
        return loss
    name = str(loss).strip().lower().replace("-e", "_e").replace("-s", "_s")
    if name in ("cross_entropy", "mean_square", "exponential", "hinge", "linear"):
        return getattr(Loss, name)()
    if call := re.fullmatch(r"(power|exponential)\(\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*\)", name):
        return getattr(Loss, call[1])(float(call[2]))
    raise NeymanError(
        f"Unknown loss {loss!r:.80}. Choose cross_entropy, exponential, exponential(α), mean_square, power(α), "
        "hinge or linear."
    )


def _finite(alpha: float) -> float:
    require_number("A loss's α", alpha, -10, 10)
    return float(alpha)


def _integral_of_exp(rate: float, s: np.ndarray) -> np.ndarray:
    return np.expm1(np.minimum(rate * s.astype(float), 200)) / rate if rate else s


def _integrated_slopes(loss: Loss, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    def integral(slope: np.ndarray) -> np.ndarray:
        area = np.r_[0, np.cumsum((slope[1:] + slope[:-1]) / 2 * np.diff(_GRID))]
        beyond = slope[0] * np.minimum(s - _GRID[0], 0) + slope[-1] * np.maximum(s - _GRID[-1], 0)
        return np.interp(s, _GRID, area - area[len(area) // 2]) + beyond

    phi, psi = loss.slopes(_GRID)
    return integral(phi), integral(psi)


def _slopes_from_log_g(log_g: AnyArray, s: AnyArray) -> tuple[AnyArray, AnyArray]:
    xp = s.__array_namespace__()
    return xp.exp(xp.minimum(log_g + s, _LARGEST_EXPONENT)), -xp.exp(xp.minimum(log_g, _LARGEST_EXPONENT))


def _tabulate_log_g(omega: Callable[[float], float], rho: Callable[[float], float]) -> np.ndarray:
    def tabulated(function: Callable[[float], float], points: np.ndarray) -> np.ndarray:
        def at(point: float) -> float:
            try:
                return float(function(point))
            except ArithmeticError, TypeError, ValueError:
                return np.nan

        return np.array([at(point) for point in points])

    if not (callable(omega) and callable(rho)):
        raise NeymanError("omega and rho must be functions of one number.")
    # Far out, rounding may flatten or overflow a sound ω, such as tanh. Only a wrong sign counts there.
    central = np.abs(_GRID) <= 2
    with np.errstate(all="ignore"):
        z = tabulated(omega, np.exp(_GRID))
        rises, rho_of_z = np.gradient(z, _GRID), tabulated(rho, z)
        falls = np.r_[np.diff(z) < -1e-6 * np.abs(z[1:]), False]
        log_g = np.log(-rho_of_z * rises)
    if (bad := falls | (central & ~(rises > 0))).any():
        raise NeymanError(f"omega must be strictly increasing, and is not near r = {np.exp(_GRID[bad][0]):.3g}.")
    if (bad := (rho_of_z > 0) | (central & ~(rho_of_z < 0))).any():
        raise NeymanError(f"rho must be negative, but rho({z[bad][0]:.3g}) = {rho_of_z[bad][0]:.3g}.")
    sound = np.isfinite(log_g)
    log_g = np.interp(_GRID, _GRID[sound], log_g[sound])
    return log_g - log_g[len(log_g) // 2]
