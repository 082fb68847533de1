"""Complex arrays as separate real and imaginary planes, which vectorise far better than interleaved pairs."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Complex:
    """Put the complex operand on the left of an operator."""

    re: jax.Array
    im: jax.Array

    @staticmethod
    def from_planes(planes: jax.Array) -> "Complex":
        return Complex(planes[0], planes[1])

    @staticmethod
    def from_real(real: ArrayLike) -> "Complex":
        real = jnp.asarray(real, jnp.float32)
        return Complex(real, jnp.zeros_like(real))

    def planes(self) -> jax.Array:
        return jnp.stack([self.re, self.im])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.re.shape

    def __getitem__(self, index: Any) -> "Complex":
        return Complex(self.re[index], self.im[index])

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.re - other.re, self.im - other.im)

    def __mul__(self, other: "Complex | ArrayLike") -> "Complex":
        if isinstance(other, Complex):
            return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
        return Complex(self.re * other, self.im * other)

    def times_conjugate(self, other: "Complex") -> "Complex":
        return Complex(self.re * other.re + self.im * other.im, self.im * other.re - self.re * other.im)

    def conjugate(self) -> "Complex":
        return Complex(self.re, -self.im)

    def power(self) -> jax.Array:
        return self.re * self.re + self.im * self.im

    def sum(self, axis: int) -> "Complex":
        """Both planes in one pass, which shares their loads."""
        zero = jnp.zeros((), self.re.dtype)
        return jax.lax.reduce(self, Complex(zero, zero), Complex.__add__, (axis % self.re.ndim,))  # type: ignore[no-any-return]

    def reshape(self, *shape: int) -> "Complex":
        return Complex(self.re.reshape(shape), self.im.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Complex":
        return Complex(self.re.swapaxes(first, second), self.im.swapaxes(first, second))
