# For a board with name = "meeting-room" and an [mqtt] table. Put your own light in place of light.door_sign.

- id: edge_bss_meeting_begins
  alias: Light the door sign when a meeting begins
  triggers:
    - trigger: state
      entity_id: binary_sensor.meeting_room_meeting_in_progress
      to: "on"
  actions:
    - action: light.turn_on
      target: { entity_id: light.door_sign }

- id: edge_bss_meeting_ends
  alias: Put it out when the meeting is over
  triggers:
    - trigger: state
      entity_id: binary_sensor.meeting_room_meeting_in_progress
      to: "off"
    # A board that is away or cannot hear never says "off", so a restart does not end a meeting.
    - trigger: state
      entity_id: binary_sensor.meeting_room_meeting_in_progress
      to: ["unknown", "unavailable"]
      for: { minutes: 15 }
  actions:
    - action: light.turn_off
      target: { entity_id: light.door_sign }
