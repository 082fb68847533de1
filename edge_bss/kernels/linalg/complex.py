"""Complex arrays as separate real and imaginary planes, which vectorise far better than interleaved pairs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float


class Complex:
    """Annotated as `Float[Complex, "mics bins"]`. Beside a real operand, put the complex one on the left."""

    def __init__(self, re: Any, im: Any) -> None:
        self.re: Array = re
        self.im: Array = im

    @staticmethod
    def from_planes(planes: Float[Array, "2 ..."]) -> "Complex":
        return Complex(planes[0], planes[1])

    @staticmethod
    def of(values: "Complex | ArrayLike") -> "Complex":
        if isinstance(values, Complex):
            return values
        real = jnp.asarray(values, jnp.float32)
        return Complex(real, jnp.zeros_like(real))

    def planes(self) -> Float[Array, "2 ..."]:
        return jnp.stack([self.re, self.im])

    def map(self, linear: Callable[[Array], Array]) -> "Complex":
        return Complex(linear(self.re), linear(self.im))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.re.shape

    @property
    def dtype(self) -> Any:
        return self.re.dtype

    @property
    def real(self) -> Array:
        return self.re

    def __getitem__(self, index: Any) -> "Complex":
        return Complex(self.re[index], self.im[index])

    def __neg__(self) -> "Complex":
        return Complex(-self.re, -self.im)

    def __add__(self, other: "Complex | ArrayLike") -> "Complex":
        other = Complex.of(other)
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: "Complex | ArrayLike") -> "Complex":
        other = Complex.of(other)
        return Complex(self.re - other.re, self.im - other.im)

    def __mul__(self, other: "Complex | ArrayLike") -> "Complex":
        if isinstance(other, Complex):
            return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
        return Complex(self.re * other, self.im * other)

    def __truediv__(self, other: ArrayLike) -> "Complex":
        return Complex(self.re / other, self.im / other)

    def __rtruediv__(self, other: ArrayLike) -> "Complex":
        return self.conjugate() * (other / self.power())

    def times_conjugate(self, other: "Complex") -> "Complex":
        return Complex(self.re * other.re + self.im * other.im, self.im * other.re - self.re * other.im)

    def conjugate(self) -> "Complex":
        return Complex(self.re, -self.im)

    def power(self) -> Array:
        return self.re * self.re + self.im * self.im

    def sum(self, axis: int) -> "Complex":
        return Complex(*sums([self.re, self.im], (axis % self.re.ndim,)))

    def reshape(self, *shape: int) -> "Complex":
        return self.map(lambda plane: plane.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Complex":
        return self.map(lambda plane: plane.swapaxes(first, second))


jax.tree_util.register_dataclass(Complex, data_fields=["re", "im"], meta_fields=[])

Numbers = TypeVar("Numbers", Complex, Array)  # For mathematics that is the same on real and complex arrays.


def sums(terms: list[Array], axes: tuple[int, ...]) -> list[Array]:
    """Several sums in one pass, which shares their loads."""
    zeros = [jnp.zeros((), jnp.float32)] * len(terms)
    return list(jax.lax.reduce(terms, zeros, lambda a, b: [p + q for p, q in zip(a, b, strict=True)], axes))


def power(values: Float[Numbers, "*shape"]) -> Float[Array, "*shape"]:
    """The squared magnitudes."""
    return values.power() if isinstance(values, Complex) else values * values


def concatenate(parts: Sequence[Numbers], axis: int) -> Numbers:
    joined: Numbers = jax.tree.map(lambda *planes: jnp.concatenate(planes, axis), *parts)
    return joined


def where(condition: ArrayLike, chosen: Numbers, otherwise: Numbers) -> Numbers:
    picked: Numbers = jax.tree.map(lambda *planes: jnp.where(condition, *planes), chosen, otherwise)
    return picked
