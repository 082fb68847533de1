"""A board's MQTT topics, and the messages that introduce it to Home Assistant."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from edge_bss import __version__
from edge_bss.daemon.config.mqtt import MqttConfig
from edge_bss.wire.pushes import Description


def topic_level(name: str) -> str:
    """The name itself if every broker and Home Assistant accept it; else its plain part, and a hash of the whole."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join([*re.findall(r"[a-z0-9]+", unaccented.lower()), hashlib.sha256(name.encode()).hexdigest()[:6]])


class Topics:
    def __init__(self, config: MqttConfig, name: str) -> None:
        self.node = topic_level(name)
        base = f"{config.topic_prefix}/{self.node}"
        self.availability, self.state, self.record = f"{base}/availability", f"{base}/state", f"{base}/record"
        self.thresholds = f"{base}/thresholds"
        self.push, self.push_result = f"{base}/thresholds/set", f"{base}/thresholds/result"
        self.home_assistant_status = f"{config.discovery_prefix}/status"


def _state_entities(topics: Topics) -> dict[str, dict[str, Any]]:
    """A template that gives None makes the entity unknown."""
    entities: dict[str, dict[str, Any]] = {
        "binary_sensor/meeting": {
            "name": "Meeting in progress",
            "icon": "mdi:account-group",
            "value_template": "{{ None if value_json.meeting is none else 'ON' if value_json.meeting else 'OFF' }}",
        },
        "sensor/people": {
            "name": "People",
            "icon": "mdi:account-multiple",
            "state_class": "measurement",
            "value_template": "{{ value_json.people }}",
        },
        "sensor/talk_time": {
            "name": "Talk time",
            "device_class": "duration",
            "unit_of_measurement": "min",
            "state_class": "total_increasing",  # Home Assistant then takes the fall at a restart for a new start.
            "value_template": "{{ (value_json.total_talk_s / 60) | round(1) }}",
        },
        "sensor/talkers": {
            "name": "Talkers",
            "icon": "mdi:account-voice",
            "state_class": "measurement",
            "value_template": "{{ value_json.count }}",
        },
        "binary_sensor/speech": {
            "name": "Speech",
            "device_class": "sound",
            "value_template": "{{ None if value_json.count is none else 'ON' if value_json.count else 'OFF' }}",
        },
        "binary_sensor/problem": {
            "name": "Problem",
            "device_class": "problem",
            "entity_category": "diagnostic",
            "value_template": "{{ 'ON' if value_json.problems or value_json.health != 'ok' else 'OFF' }}",
            "json_attributes_topic": topics.state,
            "json_attributes_template": "{{ {'problems': value_json.problems} | tojson }}",
        },
        "sensor/health": {
            "name": "Health",
            "icon": "mdi:stethoscope",
            "entity_category": "diagnostic",
            "value_template": "{{ value_json.health[:255] }}",
        },
    }
    return {key: {**entity, "state_topic": topics.state} for key, entity in entities.items()}


def _threshold_entity(topics: Topics, name: str, about: Description) -> tuple[str, dict[str, Any]]:
    entity = {
        "name": name.replace("_", " ").capitalize(),
        "entity_category": "config",
        "state_topic": topics.thresholds,
        "value_template": f"{{{{ value_json.thresholds.{name} }}}}",
        "command_topic": topics.push,
        "command_template": f"{name}={{{{ value }}}}",
    }
    if about.choices:
        return f"select/{name}", {**entity, "options": about.choices}
    limits = {"min": about.minimum, "max": about.maximum, "step": 0.001, "mode": "box"}
    return f"number/{name}", {**entity, **limits}


def discovery_messages(
    config: MqttConfig, name: str, descriptions: Mapping[str, Description]
) -> dict[str, dict[str, Any] | None]:
    """Each topic's payload. None removes an entity that an earlier configuration may have announced."""
    topics = Topics(config, name)
    controls = dict(_threshold_entity(topics, key, about) for key, about in descriptions.items())
    shared = {
        "availability_topic": topics.availability,
        "device": {
            "identifiers": [f"edge-bss-{topics.node}"],
            "name": name,
            "model": "edge-bss",
            "sw_version": __version__,
        },
        "origin": {"name": "edge-bss", "sw_version": __version__},
    }
    messages: dict[str, dict[str, Any] | None] = {}
    for key, entity in (_state_entities(topics) | controls).items():
        component, object_id = key.split("/")
        topic = f"{config.discovery_prefix}/{component}/edge-bss-{topics.node}/{object_id}/config"
        offered = config.accept_thresholds or key not in controls
        messages[topic] = {**entity, **shared, "unique_id": f"edge-bss-{topics.node}-{object_id}"} if offered else None
    return messages
