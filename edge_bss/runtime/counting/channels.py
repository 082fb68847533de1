"""Which person has which channel of `sources`."""

from collections.abc import Sequence


class Channels:
    """A person keeps theirs through any pause, until a newcomer needs it and nobody else has been silent for longer."""

    def __init__(self, channels: int) -> None:
        self.holders: list[int | None] = [None] * channels  # By id.
        self._silent_s = [0] * channels

    def seat(self, ids: Sequence[int], known: Sequence[int]) -> list[int]:
        """End a second in which these were counted, and return their channels. Only the `known` keep theirs."""
        for channel, holder in enumerate(self.holders):
            self._silent_s[channel] = 0 if holder in ids else self._silent_s[channel] + 1
            if holder not in known:
                self.holders[channel] = None
        for newcomer in ids:
            if newcomer not in self.holders:
                channel = self._most_vacant()
                self.holders[channel], self._silent_s[channel] = newcomer, 0
        return [self.holders.index(person) for person in ids]

    def next_channel(self) -> int | None:
        """What a newcomer would be given, unless all who hold one were counted in the last second."""
        channel = self._most_vacant()
        return channel if self._vacancy(channel) else None

    def _most_vacant(self) -> int:
        return max(range(len(self.holders)), key=self._vacancy)

    def _vacancy(self, channel: int) -> float:
        return float("inf") if self.holders[channel] is None else self._silent_s[channel]
