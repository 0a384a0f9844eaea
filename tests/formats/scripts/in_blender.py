"""Imports each BVH and GLB file of the working directory, and reports the bones and meshes in every frame."""

import json
from pathlib import Path

import bpy
import numpy as np
from io_anim_bvh import import_bvh

# Debian 12 runs Blender 3.4 on a newer Python and NumPy than its importers were written for, so they fail on
# any file: one opens it in the mode "rU", and the other uses np.bool.
import_bvh.open = lambda path, _: Path(path).open()  # noqa: SIM115
vars(np).setdefault("bool", bool)

report = {}
for path in sorted([*Path().glob("*.bvh"), *Path().glob("*.glb")]):
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    if path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    else:
        scene.render.fps, scene.render.fps_base = 30, 1
        bpy.ops.import_scene.gltf(filepath=str(path))
    first = min(action.frame_range[0] for action in bpy.data.actions)
    last = max(action.frame_range[1] for action in bpy.data.actions)
    step = 1 if path.suffix == ".bvh" else 1.001  # the tests' rate is 30 / 1.001
    rigs = sorted(
        (scene_object for scene_object in scene.objects if scene_object.type == "ARMATURE"), key=lambda rig: rig.name
    )
    people = [
        {
            "rest": {bone.name: list(rig.matrix_basis.to_quaternion() @ bone.head_local) for bone in rig.data.bones},
            "bones": {bone.name: [] for bone in rig.pose.bones},
            "boxes": [],
        }
        for rig in rigs
    ]
    for frame in np.arange(first, last + 0.5, step):
        scene.frame_set(int(frame), subframe=frame % 1)
        for rig, person in zip(rigs, people, strict=True):
            for bone in rig.pose.bones:
                person["bones"][bone.name].append(list(rig.matrix_world @ bone.head))
            for mesh in rig.children:
                posed = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
                corners = np.c_[np.array(posed.bound_box), np.ones(8)] @ np.array(posed.matrix_world)[:3].T
                person["boxes"].append([corners.min(0).tolist(), corners.max(0).tolist()])
    report[path.name] = {
        "seconds": (last - first) * scene.render.fps_base / scene.render.fps,
        "people": people,
    }
Path("report.json").write_text(json.dumps(report))
