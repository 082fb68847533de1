"""The papers' equations as printed, in double-precision NumPy, a matrix at a time.

They share nothing with the product. Signals are `[channels, samples]`.
"""

import numpy as np
from numpy.linalg import inv

SCORES = {"tanh": lambda u: 2 * np.tanh(u), "sign": lambda u: 1.5 * np.sign(u)}


def mean_outer(a, b):
    return a @ b.conj().T / a.shape[1]


def equation_3(W, u, g, mu):
    return W + mu * (np.eye(len(W)) - mean_outer(g, u)) @ W


def equation_4(H, e, s, eta):
    return H + eta * e @ s.conj().T


def equation_6(W, s, u, x, mu):
    return W + mu * mean_outer(s - u, x)


def equation_8(W, s, u, R_hat, mu):
    term = mu * mean_outer(s - u, s)
    return W + term @ inv(R_hat - term) @ W


def equation_9(W, u, g, mu):
    identity = np.eye(len(W))
    term = mu * (identity - mean_outer(g, u))
    return W + term @ inv(identity - term) @ W


def equation_10(W, D, R_hat, mu):
    """D is R_ss - R_us."""
    term = mu * D
    return W + term @ inv(R_hat - term) @ W


def beside_identity(blind, R):
    """Equations 11 and 12."""
    return np.block([[np.eye(blind), np.zeros((blind, len(R)))], [np.zeros((len(R), blind)), R]])


def equation_13(u_b, g, u_r, s_r):
    return np.block([[mean_outer(g, u_b), mean_outer(u_b, s_r)], [mean_outer(u_r, u_b), mean_outer(u_r, s_r)]])


def equation_15(P):
    return np.sqrt(np.mean([np.sum(row**2) / np.max(row**2) for row in P]) - 1)


def run_structure(x, cancelled, known, *, equation, mu, eta, score, block):
    """Figure 6, of which the other structures are parts. Returns the outputs, and the last W and H."""
    blind = len(x) - len(known)
    W, H, R, outputs = np.eye(len(x)), np.zeros((len(x), len(cancelled))), 0, []
    for number, start in enumerate(range(0, x.shape[1], block), 1):
        x_t, s_c, s_r = (signals[:, start : start + block] for signals in (x, cancelled, known))
        e = x_t - H @ s_c
        H = equation_4(H, e, s_c, eta)
        u = W @ e
        outputs.append(u)
        g = SCORES[score](u[:blind])
        R += max(mu, 1 / number) * (mean_outer(s_r, s_r) - R)
        if equation == 3:
            W = equation_3(W, u, g, mu)
        elif equation == 6:
            W = equation_6(W, s_r, u, e, mu)
        elif equation == 8:
            W = equation_8(W, s_r, u, R, mu)
        elif equation == 9:
            W = equation_9(W, u, g, mu)
        else:
            R_ss, R_us = beside_identity(blind, mean_outer(s_r, s_r)), equation_13(u[:blind], g, u[blind:], s_r)
            W = equation_10(W, R_ss - R_us, beside_identity(blind, R), mu)
    return np.hstack(outputs), W, H


def step_in_bins(W, z, s_r, coherence, mu):
    """One block of A4 or A5 in a room, with the additions that docs/papers.md lists. Each array has bins first."""
    blind = W.shape[1] - s_r.shape[1]
    u, identity = W @ z, np.eye(W.shape[1])
    powers = abs(u[:, :blind]) ** 2
    in_bands = np.concatenate([np.broadcast_to(band.mean(0), band.shape) for band in np.split(powers, 8)])
    g = 2 * u[:, :blind] / (0.9 * in_bands + 0.1 * powers + 0.1)
    stepped = np.empty_like(W)
    for f in range(len(W)):
        R_us = equation_13(u[f, :blind], g[f], u[f, blind:], s_r[f]) + 1e-5 * W[f] @ W[f].conj().T
        spreads = np.sqrt(np.outer(np.mean(abs(g[f]) ** 2, axis=1), powers[f].mean(1))) * (1 - np.eye(blind))
        R_us[:blind, :blind] -= 0.9 * coherence[f, :blind, :blind] * spreads
        D = beside_identity(blind, mean_outer(s_r[f], s_r[f])) - R_us
        stepped[f] = equation_10(W[f], D, identity, np.minimum(mu, 0.1 / np.linalg.norm(D, axis=1, keepdims=True)))
    return stepped + mu * (identity - stepped)


def sawada_equation_5(W):
    return np.diag(np.sqrt(np.diag(inv(W @ W.conj().T)).real)) @ W


def sawada_equation_7(y_i, y_k, delay):
    v_i, v_k = abs(y_i) - abs(y_i).mean(), abs(y_k) - abs(y_k).mean()
    return np.sum(v_i[delay:] * v_k[: len(v_k) - delay]) / np.sqrt(np.sum(v_i**2) * np.sum(v_k**2))


def sawada_steps(x, W, delays):
    """Steps 1 to 4 in one bin, after ICA: powers, correlations and classes, with the strongest component first."""
    y = sorted(sawada_equation_5(W) @ x, key=lambda y_i: -np.mean(abs(y_i) ** 2))
    powers = np.mean(np.abs(y) ** 2, axis=1)
    powers /= powers.sum()
    correlations = [
        max([0, *(sawada_equation_7(y_i, y_k, delay) for y_k in y[:i] for delay in delays)]) for i, y_i in enumerate(y)
    ]
    classes = [
        "noise" if power < 0.01 else "reverberation" if power < 0.2 and correlation > 0.5 else "signal"
        for power, correlation in zip(powers, correlations, strict=True)
    ]
    return powers, correlations, classes
