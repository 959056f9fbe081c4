"""Home Assistant's core with MQTT and automations alone. It runs on Home Assistant's own Python.

Usage: core.py CONFIG_FOLDER BROKER_PORT. Each line on stdin is a question in JSON, and gets one line as its answer.
The stock launcher is not used, as it also loads analytics.
"""

import asyncio
import json
import logging
import sys

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.components import device_automation, image, mqtt
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component

COMPONENTS = ("homeassistant", "http", "persistent_notification", "notify", "mqtt", "lock", "automation")


class Home:
    """Each public method is a question."""

    def __init__(self, hass):
        self._hass = hass
        self._calls = []
        self._runs = []
        hass.bus.async_listen("call_service", core.callback(lambda event: self._calls.append(event.data)))
        hass.bus.async_listen("automation_triggered", core.callback(lambda event: self._runs.append(event.data)))

    async def is_connected(self):
        return mqtt.is_connected(self._hass)

    async def components(self):
        return sorted(self._hass.config.components)

    async def states(self):
        return {state.entity_id: state.state for state in self._hass.states.async_all()}

    async def device(self, name):
        devices = device_registry.async_get(self._hass).devices.values()
        return next((device.id for device in devices if device.name == name), None)

    async def triggers(self, device):
        """As the editor of automations offers them."""
        kind = device_automation.DeviceAutomationType.TRIGGER
        return (await device_automation.async_get_device_automations(self._hass, kind, [device]))[device]

    async def reload_automations(self):
        await self._hass.services.async_call("automation", "reload", blocking=True)

    async def runs(self, automation):
        return sum(run["name"] == automation for run in self._runs)

    async def calls(self, action):
        return [call["service_data"] for call in self._calls if f"{call['domain']}.{call['service']}" == action]

    async def notifications(self):
        return [notification["message"] for notification in self._hass.data["persistent_notification"].values()]

    async def picture(self, entity):
        return (await self._hass.data[image.DATA_COMPONENT].get_entity(entity).async_image() or b"").hex()


async def start(folder, broker_port):
    hass = core.HomeAssistant(folder)
    home = Home(hass)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for component in COMPONENTS:
        assert await async_setup_component(hass, component, settings), component
    if not hass.config_entries.async_entries("mqtt"):
        form = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        await hass.config_entries.flow.async_configure(form["flow_id"], {"broker": "127.0.0.1", "port": broker_port})
    await hass.async_start()
    return hass, home


async def main(folder, broker_port):
    logging.basicConfig(level=logging.WARNING)
    hass, home = await start(folder, int(broker_port))
    while line := await asyncio.to_thread(sys.stdin.readline):
        question, *arguments = json.loads(line)
        print(json.dumps(await getattr(home, question)(*arguments)), flush=True)
    await hass.async_stop()


asyncio.run(main(*sys.argv[1:]))
