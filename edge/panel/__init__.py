"""The subscriber that is a card reader to an access panel, over OSDP."""
