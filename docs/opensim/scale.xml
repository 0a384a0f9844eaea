<?xml version="1.0" encoding="UTF-8"?>
<!-- Scales the model to motion.static.trc, and writes scaled.osim. Set the mass to the person's, in kg. -->
<OpenSimDocument Version="40000">
<ScaleTool name="kinesphere">
  <mass>70</mass>
  <GenericModelMaker>
    <model_file>Model_Pose2Sim_simple.osim</model_file>
    <marker_set_file>markers.xml</marker_set_file>
  </GenericModelMaker>
  <ModelScaler>
    <apply>true</apply>
    <scaling_order>measurements</scaling_order>
    <marker_file>motion.static.trc</marker_file>
    <time_range>0 1</time_range>
    <preserve_mass_distribution>true</preserve_mass_distribution>
    <output_model_file>scaled.osim</output_model_file>
    <MeasurementSet><objects>
      <Measurement name="pelvis_width">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_hip right_hip</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="pelvis"><axes>Z</axes></BodyScale>
          <BodyScale name="sacrum"><axes>Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="shoulder_width">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_shoulder right_shoulder</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="torso"><axes>Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="trunk">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_hip left_shoulder</markers></MarkerPair>
          <MarkerPair><markers>right_hip right_shoulder</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="pelvis"><axes>X Y</axes></BodyScale>
          <BodyScale name="sacrum"><axes>X Y</axes></BodyScale>
          <BodyScale name="torso"><axes>X Y</axes></BodyScale>
          <BodyScale name="head"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="right_thigh">
        <MarkerPairSet><objects>
          <MarkerPair><markers>right_hip right_knee</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="femur_r"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="right_shank">
        <MarkerPairSet><objects>
          <MarkerPair><markers>right_knee right_ankle</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="tibia_r"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="right_foot">
        <MarkerPairSet><objects>
          <MarkerPair><markers>right_heel right_toe</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="talus_r"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="calcn_r"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="toes_r"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="right_arm">
        <MarkerPairSet><objects>
          <MarkerPair><markers>right_shoulder right_elbow</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="humerus_r"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="right_forearm">
        <MarkerPairSet><objects>
          <MarkerPair><markers>right_elbow right_wrist</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="ulna_r"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="radius_r"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="hand_r"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="left_thigh">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_hip left_knee</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="femur_l"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="left_shank">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_knee left_ankle</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="tibia_l"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="left_foot">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_heel left_toe</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="talus_l"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="calcn_l"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="toes_l"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="left_arm">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_shoulder left_elbow</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="humerus_l"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
      <Measurement name="left_forearm">
        <MarkerPairSet><objects>
          <MarkerPair><markers>left_elbow left_wrist</markers></MarkerPair>
        </objects></MarkerPairSet>
        <BodyScaleSet><objects>
          <BodyScale name="ulna_l"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="radius_l"><axes>X Y Z</axes></BodyScale>
          <BodyScale name="hand_l"><axes>X Y Z</axes></BodyScale>
        </objects></BodyScaleSet>
      </Measurement>
    </objects></MeasurementSet>
  </ModelScaler>
</ScaleTool>
</OpenSimDocument>
