"""The daemon against mosquitto."""

import asyncio
import json
import random
import re
import socket
import ssl
from contextlib import asynccontextmanager, closing
from itertools import groupby
from pathlib import Path

import jinja2
import msgspec
import pytest
import soundfile
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss.daemon.config.file import load_config
from edge_bss.daemon.config.model import Config
from edge_bss.daemon.config.mqtt import MqttConfig
from edge_bss.daemon.mqtt.discovery import discovery_messages, topic_level
from edge_bss.daemon.mqtt.publisher import _Publisher, tls_context
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder
from edge_bss.daemon.supervisor.board import Board
from edge_bss.errors import EdgeBssError
from edge_bss.wire.records import Record
from edge_bss.wire.turns import Floor
from tools.rig import Daemon, until
from tools.rig.broker import PASSWORD, USER, Broker
from tools.rig.meetings import conversation, records_of


@pytest.fixture
def broker(tmp_path):
    with closing(Broker(tmp_path / "broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
def two_talkers(tmp_path_factory, talk):
    soundfile.write(path := tmp_path_factory.mktemp("scene") / "two.wav", talk, 16000)
    return path


def board(tmp_path, scene, name="den", **settings):
    table = {"host": "127.0.0.1", "username": USER, "password": PASSWORD, **settings}
    lines = [f"name = {json.dumps(name)}", "[mqtt]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return Daemon(tmp_path / "board", "--input", scene, config="\n".join(lines))


def next_payload(latest, topic):
    return until(lambda: latest.pop(topic, None), topic, 120).payload.decode()


def mqtt_problem(daemon):
    return " ".join(problem for problem in daemon.status()["problems"] if "MQTT" in problem)


def render(template, **variables):
    return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(variables)


def test_a_board_outlives_its_broker_and_leaves_a_will(broker, tmp_path, two_talkers):
    name = "Küche #1/+"
    base, config_topic = f"edge-bss/{topic_level(name)}", f"homeassistant/sensor/edge-bss-{topic_level(name)}/talkers"
    with board(tmp_path, two_talkers, name, port=broker.port) as daemon:
        daemon.until(lambda: "cannot be reached" in mqtt_problem(daemon))
        for _ in range(2):
            broker.close()
            broker.start()
            with broker.listener() as (_, latest):
                assert next_payload(latest, f"{base}/availability") == "online"
                assert json.loads(next_payload(latest, f"{config_topic}/config"))["device"]["name"] == name
        assert not mqtt_problem(daemon)

        with broker.listener() as (client, latest):
            assert until(lambda: latest.pop(f"{config_topic}/config", None)).retain
            client.publish(f"{base}/thresholds/set", "noise_power=0.5")
            client.publish("homeassistant/status", "online")
            assert not until(lambda: latest.get(f"{config_topic}/config")).retain
            record = json.loads(next_payload(latest, f"{base}/record"))
            assert record == daemon.records(since=record["seq"] - 1)[0]
            assert daemon.status()["revision"] == 0
            assert not any(message.payload for topic, message in list(latest.items()) if "/number/" in topic)

            daemon.kill()
            until(lambda: latest[f"{base}/availability"].payload == b"offline", "the will")
        assert PASSWORD not in daemon.log


def test_home_assistant_sets_thresholds_over_tls_where_that_is_allowed(broker, tmp_path, two_talkers):
    broker.start()
    tls = {"port": broker.tls_port, "tls": True, "ca_file": str(broker.ca_file)}
    with broker.listener() as (client, latest):
        client.publish("edge-bss/den/thresholds/set", "mu=0.9", qos=1, retain=True).wait_for_publish()
        with board(tmp_path, two_talkers, accept_thresholds=True, **tls) as daemon:
            assert next_payload(latest, "edge-bss/den/availability") == "online"
            number = json.loads(next_payload(latest, "homeassistant/number/edge-bss-den/noise_power/config"))
            for wrong in ("noise_power=7", '{"noise_power": ', "x" * 5000, b"\xff"):
                client.publish(number["command_topic"], wrong)
                assert "error" in json.loads(next_payload(latest, "edge-bss/den/thresholds/result"))

            client.publish(number["command_topic"], render(number["command_template"], value=0.03))
            result = json.loads(next_payload(latest, "edge-bss/den/thresholds/result"))
            assert (result["revision"], result["previous"]) == (1, {"noise_power": 0.01})
            state = json.loads(next_payload(latest, number["state_topic"]))
            assert render(number["value_template"], value_json=state) == "0.03"

            until(lambda: json.loads(latest["edge-bss/den/state"].payload)["count"], "a count")
            assert daemon.stop() == 0
            until(lambda: next_payload(latest, "edge-bss/den/availability") == "offline")


def test_a_meeting_reaches_the_broker_as_one_steady_stretch(broker, tmp_path):
    records = list(records_of(conversation(random.Random(0), [1, 2, 3], 10, 70), 380, 0))
    config = MqttConfig(host="127.0.0.1", port=broker.port, username=USER, password=PASSWORD)
    states = []

    async def play(latest):
        board = Board(Config(name="den"), StateFolder(tmp_path, problems := Problems()), problems, [])
        publisher = _Publisher(board, config)
        async with asynccontextmanager(publisher.run)(web.Application()):
            await asyncio.to_thread(next_payload, latest, "edge-bss/den/availability")
            for record in records:  # In the engine's place, so that six minutes take none.
                board._recorder.add(msgspec.convert(record, Record, from_attributes=True))
                await asyncio.sleep(0)
            await asyncio.to_thread(until, lambda: states[-1]["total_talk_s"] > 30 and not states[-1]["meeting"])
        publisher._client.disconnect()  # A daemon leaves that to the end of its process.

    broker.start()
    with broker.listener() as (client, latest):
        client.message_callback_add("edge-bss/den/state", lambda *given: states.append(json.loads(given[2].payload)))
        asyncio.run(play(latest))
    assert [meeting for meeting, _ in groupby(state["meeting"] for state in states)] == [None, False, True, False]
    assert [people for people, _ in groupby(state["people"] for state in states)] == [None, 0, 1, 2, 3, 0]
    assert states[-1]["total_talk_s"] == int(Floor(it for record in records for it in record.talkers).shares().talk_s)


def test_an_authority_made_as_mosquitto_says_is_trusted_under_the_defaults_of_python_3_13(broker, monkeypatch):
    def strict_default(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def shake_hands(context, name="127.0.0.1"):
        with socket.create_connection(("127.0.0.1", broker.tls_port)) as plain:
            context.wrap_socket(plain, server_hostname=name).close()

    broker.start()
    monkeypatch.setattr(ssl, "create_default_context", strict_default)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(strict_default(cafile=broker.ca_file))
    context = tls_context(MqttConfig(host="127.0.0.1", tls=True, ca_file=str(broker.ca_file)))
    shake_hands(context)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(context, "another-name")


@pytest.mark.parametrize("fault", ["mqtt.password", "mqtt.ca_file"])
def test_a_wrong_password_or_an_unknown_certificate_is_named(broker, tmp_path, two_talkers, fault):
    broker.start()
    wrong = {"port": broker.port, "password": "no"} if "password" in fault else {"port": broker.tls_port, "tls": True}
    with board(tmp_path, two_talkers, **wrong) as daemon:
        assert fault in daemon.until(lambda: mqtt_problem(daemon))


@pytest.mark.parametrize(
    ("meeting", "people", "count", "health", "shown"),
    [
        (True, 5, 2, "ok", "ON 5 1.5 2 ON OFF ok"),
        (False, 0, 0, "ok", "OFF 0 1.5 0 OFF OFF ok"),
        (None, None, None, "absent", "None None 1.5 None None ON absent"),
    ],
)
def test_what_home_assistant_makes_of_a_state(meeting, people, count, health, shown):
    state = {"count": count, "health": health, "problems": [], "meeting": meeting, "people": people, "total_talk_s": 91}
    entities = discovery_messages(MqttConfig(host="localhost"), "meeting-room", {}).values()
    assert [render(entity["value_template"], value_json=state) for entity in entities] == shown.split()


def test_the_example_automations_use_entities_that_are_announced():
    example = (Path(__file__).parents[3] / "deploy/examples/home-assistant/automations.yaml").read_text()
    messages = discovery_messages(MqttConfig(host="localhost"), "meeting-room", {})
    names = {topic: entity["name"].lower().replace(" ", "_") for topic, entity in messages.items()}
    announced = {f"{topic.split('/')[1]}.meeting_room_{name}" for topic, name in names.items()}
    assert set() < set(re.findall(r"\w*sensor\.\w+", example)) <= announced


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.sets(st.text("aA/+#$ \x00ü会", min_size=1, max_size=4), min_size=2))
def test_every_name_gets_a_topic_level_of_its_own(names):
    levels = set(map(topic_level, names))
    assert len(levels) == len(names)
    assert all(re.fullmatch(r"[\w-]+", level, re.ASCII) for level in levels)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('host = "mqtt://broker:1883"', "bare name"),
        ('host = "a"\ntopic_prefix = "home/#"', "topic_prefix"),
        ('host = "a"\npassword = "b"', "username"),
        ('host = "a"\nca_file = "b"', "tls = true"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, table, cause):
    (tmp_path / "config.toml").write_text(f"[mqtt]\n{table}")
    with pytest.raises(EdgeBssError, match=cause):
        load_config(tmp_path / "config.toml")
