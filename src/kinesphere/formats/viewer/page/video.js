// The video, with the skeletons drawn on it. It is magnified while a hand or the face is followed.

const CLOSE_UP_METERS = 0.5;
const MAX_SCALE_SAMPLE_COUNT = 50;
const LINE_WIDTH = 2.5;
const THIN_LINE_WIDTH = 1.3;

/** Returns whether the segment between two points is drawn: one that spans a third of a panorama crosses a seam. */
const isContinuous = (from, to) => !clip.hasSeams || Math.abs(to.u - from.u) < clip.imageSize[0] / 3;

/** Returns the median image scale near `part` of `person`, in pixels per meter. It is undefined if `part` is missing. */
function estimatePixelsPerMeter(person, part) {
  const scales = [];
  const step = Math.ceil((person.stop - person.start) / MAX_SCALE_SAMPLE_COUNT);
  for (let frameIndex = person.start; frameIndex < person.stop; frameIndex += step) {
    if (!isTracked(person, frameIndex)) continue;
    const pose = getPose(person, frameIndex);
    const center = getCloseUpJoint(pose, part);
    if (!center) continue;
    const getDistance = ({ x, y, z }) => Math.hypot(x - center.x, y - center.y, z - center.z);
    const ratios = pose.joints
      .filter((joint) => joint && getDistance(joint) < CLOSE_UP_METERS && isContinuous(joint, center))
      .map((joint) => Math.hypot(joint.u - center.u, joint.v - center.v) / getDistance(joint))
      .filter((ratio) => ratio > 0);
    if (ratios.length) scales.push(Math.max(...ratios)); // the least foreshortened direction
  }
  return scales.sort((a, b) => a - b)[Math.floor(scales.length / 2)];
}

class VideoView {
  #video;
  #canvas;
  #closeUp = {};

  constructor(video, canvas) {
    this.#video = video;
    this.#canvas = canvas;
  }

  showView(view) {
    const { scale, left, top, isMagnified } = this.#computeLayout(view);
    const [width, height] = clip.imageSize.map((length) => length * scale);
    Object.assign(this.#video.style, {
      left: `${left}px`,
      top: `${top}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
    const context = resetCanvas(this.#canvas);
    if (!view.showsSkeletonOnVideo) return;
    context.rect(left, top, width, height);
    context.clip();
    const projectPoint = ({ u, v }) => [left + u * scale, top + v * scale];
    const drawSegment = (from, to, color, lineWidth, isVisible) => {
      if (!isContinuous(from, to)) return;
      Object.assign(context, { strokeStyle: color, lineWidth, globalAlpha: isVisible ? 1 : 0.55 });
      context.setLineDash(isVisible ? [] : [1, 2 * lineWidth + 1]);
      context.beginPath();
      context.moveTo(...projectPoint(from));
      context.lineTo(...projectPoint(to));
      context.stroke();
    };
    for (const pose of view.poses) {
      const widthScale = pose === view.selectedPose ? 1 : UNSELECTED_SCALE;
      for (const { from, to, color, isThin } of getBones(pose)) {
        const lineWidth = isThin && !isMagnified ? THIN_LINE_WIDTH : LINE_WIDTH;
        drawSegment(from, to, color, lineWidth * widthScale, to.isVisible);
      }
      for (const [start, end] of pose.face ? clip.faceEdges : []) {
        drawSegment(pose.face[start], pose.face[end], clip.faceColor, widthScale, true);
      }
    }
    for (const pose of view.poses) {
      const isSelected = pose === view.selectedPose;
      if (!(isMagnified && isSelected)) drawPersonId(context, pose, isSelected, projectPoint);
    }
  }

  /** Returns the image's `scale` in CSS pixels per pixel, and its `left` and `top` in the panel. */
  #computeLayout({ selectedPose, followedPart }) {
    const { clientWidth, clientHeight } = this.#canvas;
    const [imageWidth, imageHeight] = clip.imageSize;
    const fitScale = Math.min(clientWidth / imageWidth, clientHeight / imageHeight);
    const joint = followedPart !== "body" && selectedPose && getCloseUpJoint(selectedPose, followedPart);
    const pixelsPerMeter =
      joint && !Number.isNaN(joint.u + joint.v) && this.#getPixelsPerMeter(selectedPose, followedPart);
    const closeUpScale = pixelsPerMeter ? Math.min(clientWidth, clientHeight) / (CLOSE_UP_METERS * pixelsPerMeter) : 0;
    const scale = Math.max(fitScale, closeUpScale);
    const isMagnified = scale > fitScale;
    const computeOffset = (panelLength, imageLength, center) => {
      const margin = panelLength - imageLength * scale;
      return margin >= 0 || !isMagnified ? margin / 2 : clamp(panelLength / 2 - center * scale, margin, 0);
    };
    const left = computeOffset(clientWidth, imageWidth, joint?.u);
    return { scale, left, top: computeOffset(clientHeight, imageHeight, joint?.v), isMagnified };
  }

  #getPixelsPerMeter({ person }, part) {
    if (this.#closeUp.person !== person || this.#closeUp.part !== part) {
      this.#closeUp = { person, part, pixelsPerMeter: estimatePixelsPerMeter(person, part) };
    }
    return this.#closeUp.pixelsPerMeter;
  }
}
