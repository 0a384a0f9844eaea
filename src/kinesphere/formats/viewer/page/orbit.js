// The 3D view's camera, and the mouse and touch gestures that move it.

const FIELD_OF_VIEW_DEGREES = 35;
const MIN_ORBIT_RADIUS = 0.12;
const MAX_ORBIT_RADIUS = 60;
const PIXELS_PER_RADIAN = 150;
const ZOOM_PER_WHEEL_PIXEL = 0.0015;
const MAX_WHEEL_PIXELS = 120;

/** Orbits `target` plus the user's pan, and calls `onChange` after each gesture. */
class OrbitCamera {
  #three;
  #canvas;
  #orbit;
  #panOffset;
  #defaultRadius = 1;
  #pointers = new Map();

  constructor(three, canvas, onChange) {
    this.#three = three;
    this.#canvas = canvas;
    this.#orbit = new three.Spherical(1, 1.3, 0.6);
    this.#panOffset = new three.Vector3();
    this.target = new three.Vector3(0, 0.9, 0);
    this.camera = new three.PerspectiveCamera(FIELD_OF_VIEW_DEGREES, 1, 0.02, 300);

    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, new three.Vector2(event.offsetX, event.offsetY));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!this.#pointers.has(event.pointerId)) return;
      this.#handleDrag(event);
      onChange();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaMode ? Math.sign(event.deltaY) * MAX_WHEEL_PIXELS : event.deltaY;
      const factor = Math.exp(ZOOM_PER_WHEEL_PIXEL * clamp(pixels, -MAX_WHEEL_PIXELS, MAX_WHEEL_PIXELS));
      this.#zoomView(factor, new three.Vector2(event.offsetX, event.offsetY));
      onChange();
    };
    canvas.ondblclick = () => {
      this.resetView(this.#defaultRadius);
      onChange();
    };
  }

  /** Discards the user's pan and zoom. `azimuth` is about the vertical axis, in radians. */
  resetView(radius, azimuth = this.#orbit.theta) {
    this.#defaultRadius = this.#orbit.radius = radius;
    this.#orbit.theta = azimuth;
    this.#panOffset.set(0, 0, 0);
  }

  updateCamera() {
    const center = this.target.clone().add(this.#panOffset);
    this.camera.aspect = this.#canvas.clientWidth / this.#canvas.clientHeight;
    this.camera.zoom = Math.min(1, this.camera.aspect);
    this.camera.updateProjectionMatrix();
    this.camera.position.setFromSpherical(this.#orbit).add(center);
    this.camera.lookAt(center);
  }

  #handleDrag(event) {
    const previous = this.#pointers.get(event.pointerId);
    const current = new this.#three.Vector2(event.offsetX, event.offsetY);
    const movement = current.clone().sub(previous);
    const other = [...this.#pointers.values()].find((position) => position !== previous);
    this.#pointers.set(event.pointerId, current);
    if (other) {
      this.#panView(movement.divideScalar(2));
      const factor = Math.max(1, previous.distanceTo(other)) / Math.max(1, current.distanceTo(other));
      this.#zoomView(factor, current.clone().lerp(other, 0.5));
    } else if (event.shiftKey || event.buttons > 1) {
      this.#panView(movement);
    } else {
      this.#orbit.theta -= movement.x / PIXELS_PER_RADIAN;
      this.#orbit.phi -= movement.y / PIXELS_PER_RADIAN;
      this.#orbit.makeSafe();
    }
  }

  /** Moves the scene by `movement`, in CSS pixels at the distance of the orbit's center. */
  #panView(movement) {
    const viewHeight = this.camera.getViewSize(this.#orbit.radius, new this.#three.Vector2()).y;
    const offset = new this.#three.Vector3(-movement.x, movement.y, 0).applyQuaternion(this.camera.quaternion);
    this.#panOffset.addScaledVector(offset, viewHeight / this.#canvas.clientHeight);
  }

  /** Multiplies the orbit's radius by `factor`. The point under the CSS pixel `pivot` stays there. */
  #zoomView(factor, pivot) {
    const radius = clamp(this.#orbit.radius * factor, MIN_ORBIT_RADIUS, MAX_ORBIT_RADIUS);
    const center = new this.#three.Vector2(this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2);
    this.#panView(center.sub(pivot).multiplyScalar(1 - radius / this.#orbit.radius));
    this.#orbit.radius = radius;
  }
}
