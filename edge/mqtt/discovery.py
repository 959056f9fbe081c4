"""The retained messages that make a door a device in Home Assistant.

An entity repeats its last state whenever it comes back from `unavailable`, and a state trigger then fires with no one
at the door. So no entity says that someone may enter. Only a device trigger does, and a trigger has no state.
"""

import hashlib
import re
from typing import Any

import msgspec

from doorsight.edge.mqtt.settings import MqttSettings

# Home Assistant's triggers also fire for a message that was retained, or held up behind the bridge. The time at which
# it was sent tells such a message from a new one.
MAX_DELAY_SECONDS = 5
IS_PROMPT = f"(now().timestamp() - value_json.sent_at) | abs < {MAX_DELAY_SECONDS}"

TRIGGERS = {"allowed": "face", "refused": "face", "opened": "by hand"}  # The key is also the end of the topic.

# With the time in it, this state is no use for a trigger on a name. A state may have 255 characters.
LAST_VISITOR = "{{ (now().strftime('%H:%M ') ~ value_json.text)[:255] }}"


def slug(name: str) -> str:
    """A name in the letters that topics and Home Assistant's ids allow. A hash keeps altered names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name:
        return name
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def door_topic(door: str, settings: MqttSettings) -> str:
    return f"{settings.prefix}/{slug(door)}"


def discovery(door: str, settings: MqttSettings) -> dict[str, str]:
    """Payloads by topic. An empty payload removes what an earlier run announced there."""
    topic = door_topic(door, settings)
    node = f"{slug(settings.prefix)}_{slug(door)}"
    device = {"identifiers": [node], "name": door, "model": "doorsight"}

    def config_topic(component: str, key: str) -> str:
        return f"{settings.discovery_prefix}/{component}/{node}/{key}/config"

    messages = {
        config_topic("event", "face"): "",  # Up to 0.2.0, this entity could unlock a door by repeating its state.
        config_topic("image", "visitor"): "",
    }
    for (component, key), entity in _entities(topic, has_picture=settings.pictures).items():
        config = entity | {"unique_id": f"{node}_{key}", "device": device}
        messages[config_topic(component, key)] = msgspec.json.encode(config).decode()
    for kind, subtype in TRIGGERS.items():
        config = {
            "automation_type": "trigger",
            "type": kind,
            "subtype": subtype,
            "topic": f"{topic}/{kind}",
            "value_template": _choice("prompt", "late", IS_PROMPT),
            "payload": "prompt",
            "device": device,
        }
        messages[config_topic("device_automation", kind)] = msgspec.json.encode(config).decode()
    return messages


def _entities(topic: str, *, has_picture: bool) -> dict[tuple[str, str], dict[str, Any]]:
    """By component and key."""
    status = {"state_topic": f"{topic}/status", "availability_topic": f"{topic}/availability"}
    diagnostic = status | {"entity_category": "diagnostic"}
    problem = diagnostic | {"device_class": "problem"}
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("sensor", "last_visitor"): {
            "name": "Last visitor",
            "state_topic": f"{topic}/visitor",
            "value_template": LAST_VISITOR,
        },
        ("sensor", "hint"): {**status, "name": "Hint", "value_template": "{{ value_json.hint or 'none' }}"},
        ("sensor", "camera"): {**diagnostic, "name": "Camera", "value_template": "{{ value_json.camera }}"},
        ("sensor", "fps"): {
            **diagnostic,
            "name": "Frame rate",
            "value_template": "{{ value_json.fps | round }}",
            "unit_of_measurement": "fps",
        },
        ("binary_sensor", "problem"): {
            **problem,
            "name": "Problem",
            "value_template": _choice("ON", "OFF", "value_json.problems or value_json.camera != 'ok'"),
        },
        ("binary_sensor", "clock"): {**problem, "name": "Clock", "value_template": _choice("OFF", "ON", IS_PROMPT)},
    }
    if has_picture:
        entities["image", "visitor"] = {"name": "Visitor", "image_topic": f"{topic}/picture"}
    return entities


def _choice(if_true: str, if_false: str, condition: str) -> str:
    """A template in Home Assistant's Jinja."""
    return "{{ " + f"'{if_true}' if {condition} else '{if_false}'" + " }}"
