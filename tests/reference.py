"""The method in plain float64, written for reading. The library is checked against it."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

ALPHAS, BETAS = np.linspace(0, 1, 21), np.linspace(0.1, 5, 50)


def correct(logits, prior, alpha, beta, rule="mixture"):
    p, top = softmax(beta * logits, axis=1), logits.argmax(axis=1)
    blended = (1 - alpha) * np.eye(len(prior)) + alpha * prior
    if rule == "mixture":
        return p @ blended
    q = p * blended[top] if rule == "product" else prior[top] ** alpha * p ** (1 - alpha)
    return q / q.sum(axis=1, keepdims=True)


def shares(votes):
    return votes / votes.sum(axis=1, keepdims=True)


def nll(probs, target):
    return -np.mean(np.sum(target * np.log(np.maximum(probs, 1e-37)), axis=1))


def smooth(prior, epsilon=0.01):
    return (1 - epsilon) * prior + epsilon / len(prior)


def temperature(logits, target):
    def loss(log_beta):
        return -np.mean(np.sum(target * log_softmax(np.exp(log_beta) * logits, axis=1), axis=1))

    return np.exp(
        minimize_scalar(loss, bounds=(-12, 5), method="bounded", options={"xatol": 1e-9}).x
    )


def best_on_grid(logits, labels, target, prior, rule, max_drop=0.0025):
    floor = np.mean(logits.argmax(axis=1) == labels) - max_drop - 1e-12
    every = (correct(logits, prior, a, b, rule) for a in ALPHAS for b in BETAS)
    return min(nll(p, target) for p in every if np.mean(p.argmax(axis=1) == labels) >= floor)


def ece(confidence, outcome, bins=15):
    total = 0.0
    for i in range(bins):
        inside = ((confidence > i / bins) | (i == 0)) & (confidence <= (i + 1) / bins)
        if inside.any():
            total += inside.mean() * abs(confidence[inside].mean() - outcome[inside].mean())
    return total
