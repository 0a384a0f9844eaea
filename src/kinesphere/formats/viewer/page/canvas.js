// 2D drawing that the video, the 3D view and the plots share.

const ID_LABEL_HEIGHT = 20;

/** Clears `canvas`, and returns its context scaled to CSS pixels. */
function resetCanvas(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = context.lineJoin = "round";
  return context;
}

/**
 * Draws a person's id on an opaque label above their head, or else above another joint that is on the canvas.
 * `projectPoint` maps a joint to [x, y] in CSS pixels.
 */
function drawPersonId(context, pose, isSelected, projectPoint) {
  const { clientWidth, clientHeight } = context.canvas;
  const anchor = [getJoint(pose, "head_top"), getJoint(pose, "head"), getJoint(pose, "neck"), ...pose.joints]
    .filter(Boolean)
    .map(projectPoint)
    .find(([x, y]) => x >= 0 && x <= clientWidth && y >= 0 && y <= clientHeight);
  if (!anchor) return;
  Object.assign(context, { font: "bold 14px sans-serif", textAlign: "center", textBaseline: "middle", globalAlpha: 1 });
  const width = context.measureText(pose.person.id).width + 10;
  const left = clamp(anchor[0] - width / 2, 0, clientWidth - width);
  const top = Math.max(0, anchor[1] - ID_LABEL_HEIGHT - 6);
  context.fillStyle = "#101014";
  context.fillRect(left, top, width, ID_LABEL_HEIGHT);
  context.fillStyle = isSelected ? "#ffffff" : "#b4b6be";
  context.fillText(pose.person.id, left + width / 2, top + ID_LABEL_HEIGHT / 2 + 1);
}

/** Returns a legend entry: a line of `color`, followed by `text`. */
function createLegendKey(text, color) {
  const key = Object.assign(document.createElement("span"), { className: "key", textContent: text });
  key.style.color = color;
  return key;
}
