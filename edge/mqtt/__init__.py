"""The bridge from doors to an MQTT broker and Home Assistant. `bridge.py` is the place to start reading."""
