"""A status as Prometheus metrics. A figure that is unknown has no sample, rather than a false 0."""

from collections import Counter
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.pushes import Values
from edge_bss.wire.records import HEALTHY, Echo
from edge_bss.wire.status import Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"edge_bss_{name}", meaning, None if value is None else float(value))


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"edge_bss_{name}", meaning, value)


def _labelled(
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
    kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
) -> Metric:
    family = kind(f"edge_bss_{name}", meaning, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], float(value))
    return family


def _families(status: Status, thresholds: Values, seconds_at: Counter[int | None]) -> list[Metric]:
    capture, echo = status.capture, (status.record and status.record.echo) or Echo()
    meeting = status.meeting or MeetingStatus()
    seconds = {str(count): seconds_at[count] for count in range(MAX_TALKERS + 1)} | {"unknown": seconds_at[None]}
    numbers = {name: value for name, value in thresholds.items() if not isinstance(value, str)}
    mic_levels, reference_levels = (  # Apart, since a second device numbers its channels from 0 again.
        {str(channel.channel): channel.level_dbfs for channel in status.channels if channel.role == role}
        for role in ("mic", "reference")
    )
    mics = {str(channel.channel): channel.health == HEALTHY for channel in status.channels if channel.role == "mic"}
    labels = {"name": status.name, "version": status.version, "rule": status.rule, "separator": status.separator}
    info = GaugeMetricFamily("edge_bss_info", "The board's name and settings.", labels=list(labels))
    info.add_metric(list(labels.values()), 1)
    return [
        info,
        _gauge("talkers", "Talkers heard in the latest window.", status.count),
        _labelled("count_seconds", "Time spent at each count.", "talkers", seconds, CounterMetricFamily),
        _gauge("meeting_in_progress", "1 from a meeting's first seconds of talk until it ends.", meeting.in_progress),
        _gauge("people", "How many have spoken in this meeting.", meeting.people),
        _counter("talk_seconds", "Time in which anyone spoke.", meeting.total_talk_s),
        _gauge("audio_flowing", "1 while the array delivers audio.", capture.state == "running"),
        _gauge("healthy", "1 while the health is ok.", status.health == HEALTHY),
        _gauge("problems", "How many problems the status lists.", len(status.problems)),
        _labelled("level_dbfs", "Each mic's level.", "channel", mic_levels),
        _labelled("reference_level_dbfs", "Each reference's level.", "channel", reference_levels),
        _labelled("mic_healthy", "1 for a mic with no fault.", "channel", mics),
        _gauge("echo_reduction_db", "How much of the loudspeaker is cancelled.", echo.reduction_db),
        _gauge("echo_delay_seconds", "The echo's lag.", None if echo.delay_ms is None else echo.delay_ms / 1000),
        _gauge("echo_drift_ppm", "The drift between the reference's clock and the array's.", echo.drift_ppm),
        _gauge("load_ratio", "CPU seconds per second of audio.", status.load.total),
        _counter("dropped_blocks", "Blocks of audio captured but not processed.", capture.dropped_blocks),
        _counter("overruns", "Times that the sound card lost audio.", capture.overruns),
        _counter("capture_opens", "Times that the array was opened.", capture.opens),
        _labelled("threshold", "Each threshold's value.", "name", numbers),
        _gauge("revision", "The revision of the thresholds.", status.revision),
        _gauge("storage_ok", "1 while state and history can be saved.", status.storage.ok),
        _gauge("history_bytes", "The size of the history.", status.storage.history_bytes),
        _gauge("uptime_seconds", "Time since the daemon started.", status.uptime_s),
    ]


class _Snapshot:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def exposition(status: Status, thresholds: Values, seconds_at: Counter[int | None]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(_families(status, thresholds, seconds_at)))
    return generate_latest(registry)
