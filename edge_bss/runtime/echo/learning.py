"""Decides, from each review, how much the echo filter must unlearn, how often it learns, and whether it helps."""

import math

from edge_bss.runtime.echo.filter import EchoFilter, Fit

_CHANCE_MISFIT = 0.22  # Talkers alone give 0, give or take 0.05.
_UPSETTING_DOUBT = 0.3
_LEARNING_REVIEWS, _HURRIED_REVIEWS = 20, 6  # After an upset; the filter then has little left to learn.
_DROPOUT_REVIEWS, _PAUSE_REVIEWS = 2, 8
_AGEING, _AGEING_REVIEWS = 2e-5, 4  # The share of the echo that is taken to change unseen, and how often.


class Learning:
    def __init__(self) -> None:
        self._reviews = self._faint_reviews = self._unheard_reviews = 0
        self._usual_power = 0.0  # Of the reference.
        self.start_over()

    def start_over(self) -> None:
        self.proven = False  # Whether the filter has ever removed most of what was heard.
        self.helps = False  # Whether it now makes the mics quieter.
        self._benefit = 0.0
        self._prior_power = 0.0  # Of the reference, when the prior was set.
        self._learning_reviews = _LEARNING_REVIEWS

    @property
    def stride_hops(self) -> int:
        """How far apart the frames may be that the filter learns from."""
        if self._learning_reviews > _LEARNING_REVIEWS - _HURRIED_REVIEWS:
            return 1
        return 2 if self._learning_reviews else 4

    def is_telling(self, fit: Fit) -> bool:
        """Whether the review says something about the echo, which a pause or a short dropout does not."""
        usual = self._usual_power or fit.reference_power
        self._usual_power = max(0.9 * usual, min(fit.reference_power, 10 * usual))
        faint = fit.reference_power <= 0.01 * usual
        self._faint_reviews = self._faint_reviews + 1 if faint else 0
        self._unheard_reviews = self._unheard_reviews + 1 if fit.heard_power < 0.2 * fit.predicted_power else 0
        dropout = self.proven and 0 < self._unheard_reviews <= _DROPOUT_REVIEWS
        return not faint and not dropout and fit.heard_power > 0

    def confirm_echo(self) -> None:
        """If the echo of what seemed a long pause can be heard, the reference has been turned down."""
        if self._faint_reviews >= _PAUSE_REVIEWS:
            self._usual_power = self._prior_power = 0.0

    def judge(self, fit: Fit, echo_filter: EchoFilter) -> bool:
        """Act on a telling review, and return whether the echo has changed much."""
        # Some devices gate their mic in quiet passages, which says nothing against the filter.
        harmful = fit.error_power > 1.3 * fit.heard_power and fit.reference_power > 0.1 * self._usual_power
        doubt = min(1.0, 2.5 * max(0.0, fit.misfit - _CHANCE_MISFIT))
        if not self.proven and fit.reference_power > 10 * self._prior_power:
            # All that came before was too faint to say how loud the echo is.
            self._prior_power, doubt = fit.reference_power, 1.0
            if fit.error_power > 0.9 * fit.heard_power:
                echo_filter.scale(0)
        elif harmful:
            # Least squares keeps what is still right: all of it after a change of volume, little after a move.
            common = (fit.heard_power + fit.predicted_power - fit.error_power) / 2
            echo_filter.scale(max(0, common) / (fit.predicted_power or math.inf))
            doubt = 1.0
        if doubt > _UPSETTING_DOUBT:
            echo_filter.expect_coupling(fit.heard_power / fit.reference_power)
        self._reviews += 1
        ageing = 0 if self._reviews % _AGEING_REVIEWS else _AGEING
        if doubt or ageing:
            echo_filter.inflate(doubt, ageing)
        needed = round(_LEARNING_REVIEWS * min(1, doubt / _UPSETTING_DOUBT))
        self._learning_reviews = max(self._learning_reviews - 1, needed)

        # Each frame is judged before it is learnt from, so a filter that only fits the talkers shows a loss.
        self.proven |= fit.error_power < 0.25 * fit.heard_power
        gain = -math.log(fit.error_power / fit.heard_power + 1e-6)
        self._benefit = 0 if harmful else 0.8 * self._benefit + gain
        self.helps = self._benefit > (-0.1 if self.helps and not harmful else 0.05)
        return doubt > _UPSETTING_DOUBT and fit.error_power > 0.03 * fit.heard_power
