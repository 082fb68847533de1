import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.kernels.rough import rough_exp, rough_log


def test_rough_logarithms_and_exponentials_are_within_four_per_cent():
    nepers = jnp.asarray(np.random.default_rng(0).uniform(-80, 80, 10_000), jnp.float32)
    np.testing.assert_allclose(rough_log(jnp.exp(nepers)), nepers, atol=0.04)
    np.testing.assert_allclose(rough_exp(nepers), jnp.exp(nepers), rtol=0.04)
    np.testing.assert_allclose(jax.vmap(jax.grad(rough_exp))(nepers), jnp.exp(nepers), rtol=0.04)
