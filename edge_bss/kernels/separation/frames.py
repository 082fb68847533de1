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
from edge_bss.kernels.separation.classes import REST, STRANGER, Models, axes
from edge_bss.kernels.separation.cues import Frame, Latest, Past, cues_of, remember
from edge_bss.kernels.separation.mixture import in_use, normalised

NEWCOMER_SHARE = 0.4  # Of the last moments' power.
OVER_NOISE, OVER_RESIDUAL = 1.5, 1.5  # Both estimates are means.


class State(NamedTuple):
    past: Past
    memory: network.Memory


class Separated(NamedTuple):
    separated: Float[Array, "2 classes bins"]  # The voice, each talker and the stranger, as at the first live mic.
    prominence: Float[Array, ""]
    newcomer: Float[Array, ""]  # Whether the stranger is heard, and has a channel.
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


def _outputs(images: jax.Array, explained: jax.Array, newcomer: jax.Array) -> jax.Array:
    """No more goes as the rest than noise and echo can explain: a mistake must not cost a word.

    What is spared returns to those who are loud in its bin, as does the stranger's sound unless there is a newcomer.
    """
    people, rest = images[:, :REST], images[:, REST]
    spared = rest * (1 - jnp.sqrt(jnp.minimum(explained / (Complex.from_planes(rest).power() + TINY), 1)))
    is_stranger = jnp.arange(people.shape[1])[:, None] == people.shape[1] - 1
    present = 1 - is_stranger * (1 - newcomer)
    unowned = spared + (1 - newcomer) * people[:, -1]
    shared_out = people * present + normalised(Complex.from_planes(people).power() * present) * unowned[:, None]
    return jnp.concatenate([(people.sum(1) + spared)[:, None], shared_out], axis=1)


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
        has_room: Float[Array, ""],  # Whether there is a channel for a newcomer...
        awaited: Float[Array, ""],  # ...and whether one has just been heard.
    ) -> tuple[State, Separated]:
        x = in_use(Complex.from_planes(spectra), live)
        frame = Frame.of(x, residual, whitener, live)
        removed = live.sum() * Complex.from_planes(heard - spectra[:, 0]).power()
        state, images = unmix(weights, state, x, frame, removed, models, traits, live)
        lately = state.past.powers[-1].sum(1)
        is_there = lately[STRANGER] >= NEWCOMER_SHARE * lately.sum()
        newcomer = jnp.maximum(is_there, awaited) * has_room
        explained = OVER_NOISE * models.noise_power / live.sum() + OVER_RESIDUAL * residual
        separated = _outputs(images, explained, newcomer)
        return state, Separated(separated, frame.prominence(), is_there * has_room, x.power().sum(1))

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
