"""Logarithms and exponentials read off a float's bits (Schraudolph, 1999): within 4%, and far cheaper."""

import jax
import jax.numpy as jnp
import numpy as np

_BITS_PER_NEPER = np.float32(2**23 / np.log(2))
_BITS_OF_ONE = np.float32((127 - 0.043) * 2**23)


def rough_log(values: jax.Array) -> jax.Array:
    """Of values that are not negative. It has no gradient."""
    return (jax.lax.bitcast_convert_type(values, jnp.int32).astype(jnp.float32) - _BITS_OF_ONE) * (1 / _BITS_PER_NEPER)


@jax.custom_jvp
def rough_exp(values: jax.Array) -> jax.Array:
    """Of values between -80 and 80."""
    return jax.lax.bitcast_convert_type((values * _BITS_PER_NEPER + _BITS_OF_ONE).astype(jnp.int32), jnp.float32)


rough_exp.defjvps(lambda change, result, _: change * result)
