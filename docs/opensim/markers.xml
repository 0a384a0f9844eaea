<?xml version="1.0" encoding="UTF-8"?>
<!-- kinesphere's joints on the bodies of Pose2Sim's Model_Pose2Sim_simple.osim. -->
<OpenSimDocument Version="40000">
<MarkerSet name="kinesphere"><objects>
  <Marker name="spine"><socket_parent_frame>/bodyset/pelvis</socket_parent_frame><location>-0.0707 0.145 0</location></Marker>
  <Marker name="neck"><socket_parent_frame>/bodyset/torso</socket_parent_frame><location>-0.007 0.43 0</location></Marker>
  <Marker name="nose"><socket_parent_frame>/bodyset/head</socket_parent_frame><location>0.128 0.035 0</location></Marker>
  <Marker name="right_ear"><socket_parent_frame>/bodyset/head</socket_parent_frame><location>0.013 0.055 0.072</location></Marker>
  <Marker name="right_shoulder"><socket_parent_frame>/bodyset/torso</socket_parent_frame><location>0.0032 0.3715 0.17</location></Marker>
  <Marker name="right_elbow"><socket_parent_frame>/bodyset/ulna_r</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="right_wrist"><socket_parent_frame>/bodyset/hand_r</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="right_index_1"><socket_parent_frame>/bodyset/hand_r</socket_parent_frame><location>0 -0.088 0.024</location></Marker>
  <Marker name="right_pinky_1"><socket_parent_frame>/bodyset/hand_r</socket_parent_frame><location>0.003 -0.076 -0.036</location></Marker>
  <Marker name="right_hip"><socket_parent_frame>/bodyset/pelvis</socket_parent_frame><location>-0.0707 -0.0661 0.0835</location></Marker>
  <Marker name="right_knee"><socket_parent_frame>/bodyset/tibia_r</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="right_ankle"><socket_parent_frame>/bodyset/talus_r</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="right_heel"><socket_parent_frame>/bodyset/calcn_r</socket_parent_frame><location>0.004 -0.013 -0.008</location></Marker>
  <Marker name="right_toe"><socket_parent_frame>/bodyset/calcn_r</socket_parent_frame><location>0.209 -0.018 -0.008</location></Marker>
  <Marker name="left_ear"><socket_parent_frame>/bodyset/head</socket_parent_frame><location>0.013 0.055 -0.072</location></Marker>
  <Marker name="left_shoulder"><socket_parent_frame>/bodyset/torso</socket_parent_frame><location>0.0032 0.3715 -0.17</location></Marker>
  <Marker name="left_elbow"><socket_parent_frame>/bodyset/ulna_l</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="left_wrist"><socket_parent_frame>/bodyset/hand_l</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="left_index_1"><socket_parent_frame>/bodyset/hand_l</socket_parent_frame><location>0 -0.088 -0.024</location></Marker>
  <Marker name="left_pinky_1"><socket_parent_frame>/bodyset/hand_l</socket_parent_frame><location>0.003 -0.076 0.036</location></Marker>
  <Marker name="left_hip"><socket_parent_frame>/bodyset/pelvis</socket_parent_frame><location>-0.0707 -0.0661 -0.0835</location></Marker>
  <Marker name="left_knee"><socket_parent_frame>/bodyset/tibia_l</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="left_ankle"><socket_parent_frame>/bodyset/talus_l</socket_parent_frame><location>0 0 0</location></Marker>
  <Marker name="left_heel"><socket_parent_frame>/bodyset/calcn_l</socket_parent_frame><location>0.004 -0.013 0.008</location></Marker>
  <Marker name="left_toe"><socket_parent_frame>/bodyset/calcn_l</socket_parent_frame><location>0.209 -0.018 0.008</location></Marker>
</objects></MarkerSet>
</OpenSimDocument>
