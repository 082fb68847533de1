"""The separator's fast path: from a frame of the mics to that of the voice and of each talker."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.layers import Weights, load_weights
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation import network, wiener
from edge_bss.kernels.separation.classes import REST, Models, axes
from edge_bss.kernels.separation.cues import Frame, Latest, Past, cues_of, remember
from edge_bss.kernels.separation.mixture import in_use

OVER_NOISE, OVER_RESIDUAL = 8.0, 100.0  # Both estimates are means, and real loudspeakers leave more.


class State(NamedTuple):
    past: Past
    memory: network.Memory


class Separated(NamedTuple):
    separated: Float[Array, "2 classes bins"]  # The voice, each talker and the stranger, as at the first live mic.
    prominence: Float[Array, ""]
    stranger_share: Float[Array, ""]  # Of the last moments' power.
    mic_powers: Float[Array, "mics"]


class Detected(NamedTuple):
    prominence: Float[Array, ""]


def unmix(
    weights: Weights,
    state: State,
    x: Complex,
    frame: Frame,
    removed: jax.Array,
    models: Models,
    traits: jax.Array,
    live: jax.Array,
) -> tuple[State, jax.Array]:
    """Each class's image, `[2, classes, bins]`."""
    latest = Latest.of(state.past, frame, models, live)
    cues = cues_of(state.past, frame, latest, models, traits[:, :1], removed)
    memory, variances = network.variances(weights, state.memory, cues, traits)
    images = wiener.images(x, variances, models, latest.covariances, live)
    return State(remember(state.past, frame, latest, jax.lax.stop_gradient(images)), memory), images


def _voice(images: jax.Array, noise_power: jax.Array, residual: jax.Array) -> jax.Array:
    """All but the rest, of which no more goes than noise and echo can explain: a mistake must not cost a word."""
    rest = images[:, REST]
    explained = OVER_NOISE * noise_power + OVER_RESIDUAL * residual
    return images.sum(1) - rest * jnp.sqrt(jnp.minimum(explained / (Complex.from_planes(rest).power() + TINY), 1))


def separate(mics: int, talkers: int) -> Program:
    weights = load_weights(network.WEIGHTS_PATH)

    def step(
        state: State,
        *,
        spectra: Float[Array, "2 mics bins"],
        heard: Float[Array, "2 bins"],  # The first mic, before the echo canceller.
        residual: Float[Array, "bins"],
        whitener: Float[Array, "mics mics bins"],
        models: Models,
        traits: Float[Array, "classes traits"],
        live: Float[Array, "mics"],
    ) -> tuple[State, Separated]:
        x = in_use(Complex.from_planes(spectra), live)
        frame = Frame.of(x, residual, whitener, live)
        removed = live.sum() * Complex.from_planes(heard - spectra[:, 0]).power()
        state, images = unmix(weights, state, x, frame, removed, models, traits, live)
        voice = _voice(images, models.noise_power / live.sum(), residual)
        separated = jnp.concatenate([voice[:, None], images[:, :REST]], axis=1)
        *_, stranger, _ = lately = state.past.powers[-1].sum(1)
        return state, Separated(separated, frame.prominence(), stranger / lately.sum(), x.power().sum(1))

    return Program(step, **axes(mics, talkers), **network.AXES)


def detect(mics: int) -> Program:
    """The prominence alone, which is all that an empty room needs."""

    def step(
        *,
        spectra: Float[Array, "2 mics bins"],
        residual: Float[Array, "bins"],
        whitener: Float[Array, "mics mics bins"],
        live: Float[Array, "mics"],
    ) -> Detected:
        return Detected(Frame.of(in_use(Complex.from_planes(spectra), live), residual, whitener, live).prominence())

    return Program(step, mics=mics)
