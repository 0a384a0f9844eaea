// The 3D view. Lengths are in meters.

const GRID_SPACING = 0.5;
const GRID_RADIUS = 6;
const BONE_RADIUS = 0.018;
const CLOSE_UP_BONE_RADIUS = 0.007;
const THIN_BONE_RADIUS = 0.005;
const HEAD_RADIUS = 0.085;
const JOINT_RADIUS_RATIO = 1.35;
const UNSELECTED_SCALE = 0.6;
const STANDING_TARGET_HEIGHT = 0.9;
const CHEST_ABOVE_PELVIS = 0.4;
const ORBIT_RADII = { fullBody: 3.8, upperBody: 2.1, closeUp: 0.6 };

/** Returns the grid as one segment per cell edge: software renderers drop a long line that passes behind the camera. */
function createGrid(three) {
  const positions = [];
  for (let line = -GRID_RADIUS; line <= GRID_RADIUS; line += GRID_SPACING) {
    for (let start = -GRID_RADIUS; start < GRID_RADIUS; start += GRID_SPACING) {
      const end = start + GRID_SPACING;
      positions.push(line, 0, start, line, 0, end, start, 0, line, end, 0, line);
    }
  }
  const geometry = new three.BufferGeometry().setAttribute("position", new three.Float32BufferAttribute(positions, 3));
  return new three.LineSegments(geometry, new three.LineBasicMaterial({ color: 0x3e4048 }));
}

/** Returns the azimuth in radians that the chest faces, or undefined if a shoulder is missing. */
function computeChestAzimuth(pose) {
  const left = getJoint(pose, "left_shoulder");
  const right = getJoint(pose, "right_shoulder");
  return left && right ? Math.atan2(right.z - left.z, left.x - right.x) : undefined;
}

class SceneView {
  #three;
  #canvas;
  #labelCanvas;
  #renderer;
  #scene;
  #grid;
  #orbit;
  #cylinder;
  #sphere;
  #materials = new Map();
  #meshPool = [];
  #usedMeshCount = 0;
  #facePool = [];
  #view = { poses: [] };
  #framedSubject;

  constructor(three, canvas, labelCanvas) {
    this.#three = three;
    this.#canvas = canvas;
    this.#labelCanvas = labelCanvas;
    this.#renderer = new three.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.#orbit = new OrbitCamera(three, canvas, () => this.#renderScene());
    this.#orbit.resetView(ORBIT_RADII.fullBody);
    this.#cylinder = new three.CylinderGeometry(1, 1, 1, 10);
    this.#sphere = new three.SphereGeometry(1, 12, 8);
    this.#grid = createGrid(three);
    const light = new three.DirectionalLight(0xffffff, 1.6);
    light.position.set(1, 3, 2);
    this.#scene = new three.Scene().add(light, new three.HemisphereLight(0xffffff, 0x555555, 1.8), this.#grid);
  }

  /** Shows `view.poses`, centered on `view.followedPart` of `view.selectedPose`. */
  showView(view) {
    this.#view = view;
    this.#usedMeshCount = 0;
    for (const pose of view.poses) this.#addSkeleton(pose, view);
    for (const mesh of this.#meshPool.slice(this.#usedMeshCount)) mesh.visible = false;
    this.#updateFaces(view.poses.map((pose) => pose.face).filter(Boolean));
    if (view.selectedPose) this.#updateTarget(view.selectedPose, view.followedPart);
    this.#renderScene();
  }

  #addSkeleton(pose, { selectedPose, followedPart }) {
    const bodyRadius = followedPart === "body" ? BONE_RADIUS : CLOSE_UP_BONE_RADIUS;
    const yAxis = new this.#three.Vector3(0, 1, 0);
    for (const { from, to, color, isThin, end } of getBones(pose)) {
      const material = this.#getMaterial(color, to.isVisible);
      const radius = (isThin ? THIN_BONE_RADIUS : bodyRadius) * (pose === selectedPose ? 1 : UNSELECTED_SCALE);
      const midpoint = new this.#three.Vector3().lerpVectors(from, to, 0.5);
      const isHead = clip.joints[end] === "head_top";
      const sphere = this.#addMesh(this.#sphere, material, isHead ? midpoint : to);
      sphere.scale.setScalar(isHead ? HEAD_RADIUS : JOINT_RADIUS_RATIO * radius);
      const direction = new this.#three.Vector3().subVectors(to, from);
      const cylinder = this.#addMesh(this.#cylinder, material, midpoint);
      cylinder.scale.set(radius, direction.length(), radius);
      cylinder.quaternion.setFromUnitVectors(yAxis, direction.normalize());
    }
  }

  #addMesh(geometry, material, position) {
    const mesh = (this.#meshPool[this.#usedMeshCount++] ??= new this.#three.Mesh());
    if (!mesh.parent) this.#scene.add(mesh);
    mesh.position.copy(position);
    return Object.assign(mesh, { geometry, material, visible: true });
  }

  #getMaterial(color, isVisible) {
    const key = `${color} ${isVisible}`;
    if (!this.#materials.has(key)) {
      const parameters = isVisible ? { color } : { color, transparent: true, opacity: 0.25 };
      this.#materials.set(key, new this.#three.MeshLambertMaterial(parameters));
    }
    return this.#materials.get(key);
  }

  #updateFaces(faces) {
    while (this.#facePool.length < faces.length) {
      const geometry = new this.#three.BufferGeometry().setIndex(clip.faceEdges.flat());
      const lines = new this.#three.LineSegments(
        geometry,
        new this.#three.LineBasicMaterial({ color: clip.faceColor }),
      );
      lines.frustumCulled = false;
      this.#facePool.push(lines);
      this.#scene.add(lines);
    }
    for (const [index, lines] of this.#facePool.entries()) {
      lines.visible = index < faces.length;
      if (lines.visible) lines.geometry.setFromPoints(faces[index]);
    }
  }

  #updateTarget(pose, followedPart) {
    const { id, hasVisibleLegs } = pose.person;
    const isCloseUp = followedPart !== "body";
    const pelvis = pose.joints[0];
    const bodyHeight = hasVisibleLegs ? STANDING_TARGET_HEIGHT : pelvis.y + CHEST_ABOVE_PELVIS;
    const target = isCloseUp ? getCloseUpJoint(pose, followedPart) : { ...pelvis, y: bodyHeight };
    if (target) this.#orbit.target.copy(target);
    const subject = `${id} ${followedPart}`;
    if (subject === this.#framedSubject) return;
    this.#framedSubject = subject;
    if (isCloseUp) this.#orbit.resetView(ORBIT_RADII.closeUp, computeChestAzimuth(pose));
    else this.#orbit.resetView(hasVisibleLegs ? ORBIT_RADII.fullBody : ORBIT_RADII.upperBody);
  }

  #renderScene() {
    const { clientWidth, clientHeight } = this.#canvas;
    const size = this.#renderer.getSize(new this.#three.Vector2());
    if (size.x !== clientWidth || size.y !== clientHeight || this.#renderer.getPixelRatio() !== devicePixelRatio) {
      this.#renderer.setDrawingBufferSize(clientWidth, clientHeight, devicePixelRatio);
    }
    const { camera, target } = this.#orbit;
    this.#orbit.updateCamera();
    this.#grid.position.set(Math.round(target.x), 0, Math.round(target.z));
    this.#renderer.render(this.#scene, camera);

    const context = resetCanvas(this.#labelCanvas);
    if (clip.people.length < 2 || this.#view.followedPart !== "body") return;
    const projectPoint = (point) => {
      const { x, y, z } = new this.#three.Vector3().copy(point).project(camera);
      return Math.abs(z) < 1 ? [((1 + x) * clientWidth) / 2, ((1 - y) * clientHeight) / 2] : [NaN, NaN];
    };
    for (const pose of this.#view.poses) drawPersonId(context, pose, pose === this.#view.selectedPose, projectPoint);
  }
}
