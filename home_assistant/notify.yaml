blueprint:
  name: "doorsight: tell me who is at the door"
  description: Sends a notification for each face that the door allows or refuses.
  domain: automation
  input:
    door:
      name: Door
      selector:
        device:
          filter:
            integration: mqtt
            model: doorsight
    notify_action:
      name: Action that notifies
      description: Such as notify.mobile_app_my_phone.
      default: notify.persistent_notification
      selector:
        text:
    refused_only:
      name: Only for those who are refused
      default: false
      selector:
        boolean:

mode: parallel

variables:
  refused_only: !input refused_only

triggers:
  - trigger: device
    domain: mqtt
    device_id: !input door
    type: allowed
    subtype: face
  - trigger: device
    domain: mqtt
    device_id: !input door
    type: refused
    subtype: face
    id: refused

conditions:
  - "{{ trigger.id == 'refused' or not refused_only }}"

actions:
  - action: !input notify_action
    data:
      # Home Assistant turns a result such as [1] into a list. The fixed words at the start keep any name as text.
      message: "At the door {{ trigger.payload_json.door }}: {{ trigger.payload_json.text }}."
