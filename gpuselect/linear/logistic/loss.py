"""The weighted log loss of many lanes at once.

Parameters are (lanes, outputs, features + 1), with the intercept last. Two classes have one output.
"""

from dataclasses import dataclass

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.design import Design, Sums, times, transposed_times
from gpuselect.metrics.classification import likelier_and_other, softmax


@dataclass(frozen=True)
class LogLoss:
    design: Design
    labels: Array
    n_outputs: int
    weights: Array
    """Each lane's sum to 1: (lanes, rows)."""

    def of_lanes(self, lanes: HostArray) -> "LogLoss":
        device = self.design.resources.device
        return LogLoss(
            self.design, self.labels, self.n_outputs, device.take_rows(self.weights, lanes)
        )

    def decisions(self, block: Array, params: Array) -> Array:
        """(lanes, outputs, rows)"""
        xp, (n_lanes, n_outputs, width) = self.design.resources.xp, params.shape
        flat = xp.reshape(params, (n_lanes * n_outputs, width))
        result = times(block, flat[:, :-1])
        result += flat[:, -1:]
        return xp.reshape(result, (n_lanes, n_outputs, -1))

    def gather(self, block: Array, values: Array) -> Sums:
        """The transpose of `decisions`, in two parts that `joined` puts together."""
        xp = self.design.resources.xp
        flat = xp.reshape(values, (-1, values.shape[2]))
        return transposed_times(block, flat), xp.sum(flat, axis=1, keepdims=True)

    def joined(self, of_coef: Array, of_intercept: Array) -> Array:
        xp = self.design.resources.xp
        whole = xp.concat([of_coef, of_intercept * float(self.design.has_intercept)], axis=1)
        return xp.reshape(whole, (-1, self.n_outputs, whole.shape[1]))

    def evaluate(self, params: Array, chances: Array | None = None) -> tuple[HostArray, Array]:
        """Each lane's loss, and its gradient. With several outputs, it can fill in `chances`."""
        xp = self.design.resources.xp

        def sums(rows: slice, block: Array) -> Sums:
            weights = self.weights[:, rows]
            losses, slopes = self._losses_and_slopes(self.decisions(block, params), rows, chances)
            slopes *= weights[:, None, :]
            return xp.vecdot(losses, weights), *self.gather(block, slopes)

        loss, *gradient = self.design.total(sums, params.shape[0] * self.n_outputs)
        return self.design.resources.device.to_host(loss), self.joined(*gradient)

    def _losses_and_slopes(
        self, decisions: Array, rows: slice, chances: Array | None
    ) -> tuple[Array, Array]:
        device, xp, labels = (
            self.design.resources.device,
            self.design.resources.xp,
            self.labels[rows],
        )
        if self.n_outputs == 1:
            signs = 1 - 2 * xp.astype(labels, xp.float64)
            decisions *= signs
            losses, slopes = _softplus_and_slope(xp, decisions)
            slopes *= signs
            return losses[:, 0, :], slopes
        is_true = xp.astype(labels == device.arange(self.n_outputs)[:, None], xp.float64)
        decisions -= xp.max(decisions, axis=1, keepdims=True)
        slopes = xp.exp(decisions)
        totals = xp.sum(slopes, axis=1)
        slopes *= 1 / totals[:, None, :]
        if chances is not None:
            chances[..., rows] = slopes
        slopes -= is_true
        decisions *= is_true
        return xp.log(totals) - xp.sum(decisions, axis=1), slopes

    def probabilities(self, decisions: Array) -> tuple[Array, Array]:
        """Each output's probability p; and p (1 - p) if there is one output, or else p again."""
        xp = self.design.resources.xp
        if self.n_outputs == 1:
            large, small = likelier_and_other(xp, decisions)
            return xp.where(decisions > 0, large, small), small * large
        result = softmax(xp, decisions, 1)
        return result, result

    def hessian(self, params: Array, n_rows: int) -> Array:
        """(lanes, parameters, parameters), estimated from a sample of about `n_rows`."""
        device, xp = self.design.resources.device, self.design.resources.xp

        def roots(index: HostArray | slice, block: Array) -> Array:
            weights = device.take_rows(self.weights.T, index).T[:, None, :]
            chances, variances = self.probabilities(self.decisions(block, params))
            return xp.sqrt(weights) * (xp.sqrt(variances) if self.n_outputs == 1 else chances)

        result = self.design.grams(roots, params.shape[:2], self.design.sample(n_rows))
        return result if self.n_outputs == 1 else self._between_classes(result, params.shape[2])

    def mean_squares(self) -> Array:
        """Of each column, under each lane's weights."""
        xp, (means, squares) = self.design.resources.xp, self.design.columns(self.weights)
        return squares + means**2 * xp.sum(self.weights, axis=1, keepdims=True)

    def _between_classes(self, products: Array, width: int) -> Array:
        """The blocks of a row of the Hessian sum to zero, which gives the diagonal one exactly."""
        device, xp, k = self.design.resources.device, self.design.resources.xp, self.n_outputs
        is_own = device.put(np.eye(k, dtype=bool))[:, None, :, None]
        blocks = xp.where(is_own, 0.0, xp.reshape(products, (-1, k, width, k, width)))
        blocks = xp.where(is_own, xp.sum(blocks, axis=3, keepdims=True), -blocks)
        return xp.reshape(blocks, products.shape)


def _softplus_and_slope(xp: Array, values: Array) -> tuple[Array, Array]:
    """log(1 + exp(x)) and its derivative, from one `exp` and one `log`: `log1p` is much slower."""
    small = xp.exp(-xp.abs(values))
    total = small + 1.0
    result = xp.log(total)
    result += (small - (total - 1.0)) / total  # what the addition rounded away
    result += xp.maximum(values, 0.0)
    slope = xp.maximum(small, xp.astype(values > 0, xp.float64))
    slope /= total
    return result, slope
