blueprint:
  name: "doorsight: unlock for a member"
  description: >-
    Unlocks for a live face that the door allows, and for `doorsight open`. Then it locks again.
    Who may enter, and when, is set in doorsight.
  domain: automation
  input:
    door:
      name: Door
      selector:
        device:
          filter:
            integration: mqtt
            model: doorsight
    lock:
      name: Lock
      selector:
        entity:
          filter:
            domain: lock
    seconds:
      name: Lock again after
      default: 5
      selector:
        number:
          min: 1
          max: 600
          unit_of_measurement: s

# A second member starts the wait anew.
mode: restart

triggers:
  - trigger: device
    domain: mqtt
    device_id: !input door
    type: allowed
    subtype: face
  - trigger: device
    domain: mqtt
    device_id: !input door
    type: opened
    subtype: by hand

actions:
  # A lock that reports an error may have opened all the same, so it is still told to lock.
  - action: lock.unlock
    continue_on_error: true
    target:
      entity_id: !input lock
  - delay:
      seconds: !input seconds
  - action: lock.lock
    target:
      entity_id: !input lock
