// Decodes the embedded files that page_data.py writes. All of the page's scripts are concatenated into one module.

const getElement = (id) => document.getElementById(id);
const clamp = (value, min, max) => Math.max(min, Math.min(max, value));
const formatSeconds = (seconds) => `${seconds.toFixed(2)} s`;

function decodeChunk(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  element.remove();
  return bytes;
}

/** Returns the concatenated chunks named `name` as a Blob, which is empty if there are none. */
function readEmbeddedFile(name, type) {
  return new Blob([...document.querySelectorAll(`script[data-file="${name}"]`)].map(decodeChunk), { type });
}

async function readArray(name, ArrayType) {
  return new ArrayType(await readEmbeddedFile(name).arrayBuffer());
}

async function importThree() {
  const type = "text/javascript";
  const coreUrl = URL.createObjectURL(readEmbeddedFile("three.core.js", type));
  const source = await readEmbeddedFile("three.module.js").text();
  return import(URL.createObjectURL(new Blob([source.replaceAll("./three.core.js", coreUrl)], { type })));
}

const clip = JSON.parse(await readEmbeddedFile("manifest").text());
const lastFrameIndex = clip.times.length - 1;
const gapIndices = new Set(clip.gapIndices);
const arrays = {
  roots: await readArray("roots", Float32Array),
  angles: await readArray("angles", Float32Array),
  jointVisibility: await readArray("jointVisibility", Uint8Array),
  jointPositions: await readArray("jointPositions", Int16Array),
  jointPixels: await readArray("jointPixels", Int16Array),
  facePositions: await readArray("facePositions", Int16Array),
  facePixels: await readArray("facePixels", Int16Array),
};

// Each array has a row for each frame of each person's span. Adding a frame index to these offsets gives the row.
let rowCount = 0;
let faceRowCount = 0;
for (const person of clip.people) {
  person.rowOffset = rowCount - person.start;
  person.faceRowOffset = faceRowCount - person.start;
  rowCount += person.stop - person.start;
  if (person.hasFace) faceRowCount += person.stop - person.start;
}

const isInSpan = (person, frameIndex) => frameIndex >= person.start && frameIndex < person.stop;

function isTracked(person, frameIndex) {
  return isInSpan(person, frameIndex) && !Number.isNaN(arrays.roots[3 * (person.rowOffset + frameIndex)]);
}

/** Returns world `x`, `y`, `z` and image `u`, `v`, or null if the point is missing. `u`, `v` may be NaN. */
function decodePoint(positions, pixels, index, rootRow) {
  if (positions[3 * index] === clip.missingValue) return null;
  const decodePosition = (axis) => arrays.roots[3 * rootRow + axis] + positions[3 * index + axis] * clip.positionUnit;
  const decodePixel = (value) => (value === clip.missingValue ? NaN : value * clip.pixelUnit);
  return {
    x: decodePosition(0),
    y: decodePosition(1),
    z: decodePosition(2),
    u: decodePixel(pixels[2 * index]),
    v: decodePixel(pixels[2 * index + 1]),
  };
}

/** Returns a tracked person's `joints`, with null for missing ones, and `face`, which is null if it is missing. */
function getPose(person, frameIndex) {
  const row = person.rowOffset + frameIndex;
  const joints = clip.joints.map((_, jointIndex) => {
    const index = row * clip.joints.length + jointIndex;
    const point = decodePoint(arrays.jointPositions, arrays.jointPixels, index, row);
    return point && { ...point, isVisible: arrays.jointVisibility[index] > 0 };
  });
  const firstFaceIndex = (person.faceRowOffset + frameIndex) * clip.facePointCount;
  const face = Array.from({ length: person.hasFace ? clip.facePointCount : 0 }, (_, index) =>
    decodePoint(arrays.facePositions, arrays.facePixels, firstFaceIndex + index, row),
  );
  return { person, joints, face: face.length && face.every(Boolean) ? face : null };
}

const getJoint = (pose, name) => pose.joints[clip.joints.indexOf(name)];

/** Returns the bones to draw, with their end points `from` and `to`. A bone has the visibility of `to`. */
function getBones(pose) {
  return clip.bones
    .map((bone) => ({ ...bone, from: pose.joints[bone.start], to: pose.joints[bone.end] }))
    .filter((bone) => bone.from && bone.to && !(bone.isReplacedByFace && pose.face));
}

/** Returns the joint that a close-up of `part` ("left", "right" or "face") is centered on, if it is present. */
function getCloseUpJoint(pose, part) {
  if (part === "face") return getJoint(pose, "nose");
  return getJoint(pose, `${part}_middle_1`) ?? getJoint(pose, `${part}_wrist`);
}

/** Returns an angle in degrees, or NaN if it is missing. */
function getAngle(person, frameIndex, angleIndex) {
  if (!isInSpan(person, frameIndex)) return NaN;
  return arrays.angles[(person.rowOffset + frameIndex) * clip.angles.length + angleIndex];
}

/** Returns the last index whose value in the ascending `times` is at most `time`, or 0 if there is none. */
function findFrameIndex(times, time) {
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}
