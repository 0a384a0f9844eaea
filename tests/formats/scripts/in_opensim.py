"""Reads each TRC file of the working directory, then runs scale.xml and ik.xml, the latter on two files."""

import json
from pathlib import Path

import opensim


def table_to_columns(table):
    values = table.getMatrix().to_numpy().T.tolist()
    return dict(zip(table.getColumnLabels(), values, strict=True)) | {"time": table.getIndependentColumn()}


report = {
    path.name: table_to_columns(opensim.TimeSeriesTableVec3(str(path)).flatten()) for path in Path().glob("*.trc")
}
assert opensim.ScaleTool("scale.xml").run()
assert opensim.InverseKinematicsTool("ik.xml").run()
report["coordinates"] = table_to_columns(opensim.TimeSeriesTable("motion.mot"))
report["errors"] = table_to_columns(opensim.TimeSeriesTable("kinesphere_ik_marker_errors.sto"))
tool = opensim.InverseKinematicsTool("ik.xml")
tool.setMarkerDataFileName("motion.inferred.trc")
assert tool.run()
report["inferred_coordinates"] = table_to_columns(opensim.TimeSeriesTable("motion.mot"))
Path("report.json").write_text(json.dumps(report))
