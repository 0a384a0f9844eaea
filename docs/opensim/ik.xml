<?xml version="1.0" encoding="UTF-8"?>
<!-- Fits scaled.osim to motion.trc, and writes the model's coordinates to motion.mot. -->
<OpenSimDocument Version="40000">
<InverseKinematicsTool name="kinesphere">
  <model_file>scaled.osim</model_file>
  <marker_file>motion.trc</marker_file>
  <output_motion_file>motion.mot</output_motion_file>
  <time_range>-Inf Inf</time_range>
  <report_errors>true</report_errors>
  <IKTaskSet><objects>
    <IKMarkerTask name="spine"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="neck"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="nose"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="right_ear"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="right_shoulder"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="right_elbow"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="right_wrist"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="right_index_1"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="right_pinky_1"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="right_hip"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="right_knee"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="right_ankle"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="right_heel"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="right_toe"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="left_ear"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="left_shoulder"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="left_elbow"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="left_wrist"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="left_index_1"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="left_pinky_1"><apply>true</apply><weight>0.3</weight></IKMarkerTask>
    <IKMarkerTask name="left_hip"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="left_knee"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="left_ankle"><apply>true</apply><weight>2</weight></IKMarkerTask>
    <IKMarkerTask name="left_heel"><apply>true</apply><weight>1</weight></IKMarkerTask>
    <IKMarkerTask name="left_toe"><apply>true</apply><weight>1</weight></IKMarkerTask>
  </objects></IKTaskSet>
</InverseKinematicsTool>
</OpenSimDocument>
