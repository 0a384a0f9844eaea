// A plot of each joint angle over time, with both sides in it. A long clip is shown one window at a time.

const MAX_WINDOW_SECONDS = Math.max(10, 30 / clip.frameRate);
const WINDOW_SECONDS = Math.min(MAX_WINDOW_SECONDS, clip.times.at(-1) - clip.times[0] + 0.001);
const TIME_AXIS_HEIGHT = 16;
const MIN_TICK_SPACING = 50;
const MIN_TOUCH_DRAG_PIXELS = 6;

/** Returns the smallest of 1, 2 or 5 times a power of ten that is at least `minStep`. */
function computeTickStep(minStep) {
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  return magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= minStep);
}

/** Returns the `min` and `max` degrees of a plot's axis, or null if none of `series` has a value. */
function computeAngleRange(person, series) {
  let min = Infinity;
  let max = -Infinity;
  for (let frameIndex = person.start; frameIndex < person.stop; frameIndex++) {
    for (const { angleIndex } of series) {
      const degrees = getAngle(person, frameIndex, angleIndex);
      if (degrees < min) min = degrees;
      if (degrees > max) max = degrees;
    }
  }
  if (min > max) return null;
  return { min: Math.min(0, 10 * Math.floor(min / 10)), max: Math.max(10, 10 * Math.ceil(max / 10)) };
}

/** Fills `parent` with a plot of each movement that has a value for `person`. `onSeek` receives a frame index. */
function createPlots(parent, person, onSeek) {
  const allSeries = clip.angles.map((name, angleIndex) => {
    const [, side = "center", movement] = name.match(/^(?:(left|right)_)?(.*)/);
    return { side, movement, angleIndex };
  });
  const plots = [];
  const omittedMovements = [];
  for (const [movement, series] of Map.groupBy(allSeries, (item) => item.movement)) {
    const range = computeAngleRange(person, series);
    if (range) plots.push(new AnglePlot(person, series, range, onSeek));
    else omittedMovements.push(movement.replaceAll("_", " "));
  }
  parent.replaceChildren(...plots.map((plot) => plot.figure));
  return { plots, omittedMovements };
}

class AnglePlot {
  #person;
  #series;
  #range;
  #canvas;
  #cursor;
  #startTime = NaN;
  #drawnWidth;

  constructor(person, series, range, onSeek) {
    this.#person = person;
    this.#series = series.map((item) => ({ ...item, key: createLegendKey("", clip.colors[item.side]) }));
    this.#range = range;
    this.figure = Object.assign(document.createElement("figure"), { id: series[0].movement });
    this.figure.innerHTML = "<figcaption></figcaption><div><canvas></canvas><i></i></div>";
    const keys = this.#series.map(({ key }) => key);
    this.figure.firstChild.append(this.figure.id.replaceAll("_", " "), document.createElement("br"), ...keys);
    this.#canvas = this.figure.querySelector("canvas");
    this.#cursor = this.figure.querySelector("i");
    this.#addPointerHandlers(onSeek);
  }

  showFrame(frameIndex) {
    const isInWindow = this.#getFraction(frameIndex) >= 0 && this.#getFraction(frameIndex) <= 1;
    if (!isInWindow) {
      const time = clip.times[frameIndex];
      this.#startTime = time - ((time - clip.times[0]) % WINDOW_SECONDS);
    }
    if (!isInWindow || this.#drawnWidth !== this.#canvas.clientWidth) this.#drawPlot();
    this.#cursor.style.left = `${100 * this.#getFraction(frameIndex)}%`;
    for (const { side, angleIndex, key } of this.#series) {
      const degrees = getAngle(this.#person, frameIndex, angleIndex);
      const value = Number.isNaN(degrees) ? "–" : `${Math.round(degrees)}°`;
      key.textContent = side === "center" ? value : `${side} ${value}`;
    }
  }

  /** Returns a frame's position in the window, from 0 at the left edge to 1 at the right. */
  #getFraction(frameIndex) {
    return (clip.times[frameIndex] - this.#startTime) / WINDOW_SECONDS;
  }

  /** Returns the frame in the window that is nearest to a pointer, which may be outside the plot. */
  #findNearestFrame({ clientX }) {
    const { left, width } = this.#canvas.getBoundingClientRect();
    const fraction = clamp((clientX - left) / width, 0, 1);
    const before = findFrameIndex(clip.times, this.#startTime + fraction * WINDOW_SECONDS);
    const [beforeFraction, afterFraction] = [before, before + 1].map((index) => this.#getFraction(index));
    const isAfterNearer = afterFraction <= 1 && afterFraction - fraction < fraction - beforeFraction;
    return isAfterNearer || beforeFraction < 0 ? before + 1 : before;
  }

  // A touch seeks only once it is a tap or a horizontal drag. The browser cancels one that becomes a scroll.
  #addPointerHandlers(onSeek) {
    let pointerDown = null;
    let isDragging = false;
    this.#canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      this.#canvas.setPointerCapture(event.pointerId);
      pointerDown = event;
      isDragging = event.pointerType === "mouse";
      if (isDragging) onSeek(this.#findNearestFrame(event));
    };
    this.#canvas.onpointermove = (event) => {
      if (event.pointerId !== pointerDown?.pointerId) return;
      const verticalDistance = Math.abs(event.clientY - pointerDown.clientY);
      isDragging ||= Math.abs(event.clientX - pointerDown.clientX) > Math.max(MIN_TOUCH_DRAG_PIXELS, verticalDistance);
      if (isDragging) onSeek(this.#findNearestFrame(event));
    };
    this.#canvas.onpointerup = (event) => {
      if (event.pointerId === pointerDown?.pointerId) onSeek(this.#findNearestFrame(event));
      pointerDown = null;
    };
    this.#canvas.onpointercancel = () => (pointerDown = null);
  }

  #drawPlot() {
    const context = resetCanvas(this.#canvas);
    const width = this.#canvas.clientWidth;
    const height = this.#canvas.clientHeight - TIME_AXIS_HEIGHT;
    const { min, max } = this.#range;
    const degreesToY = (degrees) => 2 + ((max - degrees) / (max - min)) * (height - 4);
    this.#drawnWidth = width;
    this.#drawTimeAxis(context, width, height);
    context.fillStyle = "#4a4c55";
    context.fillRect(0, degreesToY(0), width, 1);
    for (const { side, angleIndex } of this.#series) {
      Object.assign(context, { strokeStyle: clip.colors[side], lineWidth: 1.4 });
      context.beginPath();
      let isConnected = false;
      for (let index = findFrameIndex(clip.times, this.#startTime); this.#getFraction(index) <= 1; index++) {
        const degrees = getAngle(this.#person, index, angleIndex);
        const x = this.#getFraction(index) * width;
        const hasValue = !Number.isNaN(degrees);
        if (hasValue && !isConnected) context.moveTo(x - 0.1, degreesToY(degrees)); // an isolated value is a dot
        if (hasValue) context.lineTo(x, degreesToY(degrees));
        isConnected = hasValue && !gapIndices.has(index);
      }
      context.stroke();
    }
    Object.assign(context, { fillStyle: "#9a9ca4", textAlign: "right" });
    context.fillText(`${max}°`, width, 11);
    context.fillText(`${min}°`, width, height - 5);
  }

  #drawTimeAxis(context, width, height) {
    const step = computeTickStep((WINDOW_SECONDS * MIN_TICK_SPACING) / width);
    const decimalCount = Math.max(0, -Math.floor(Math.log10(step)));
    Object.assign(context, { font: "11px sans-serif", textAlign: "left" });
    for (let tick = Math.ceil(this.#startTime / step); tick * step <= this.#startTime + WINDOW_SECONDS; tick++) {
      const x = ((tick * step - this.#startTime) / WINDOW_SECONDS) * width;
      const label = `${(tick * step).toFixed(decimalCount)} s`;
      context.fillStyle = "#30323a";
      context.fillRect(x, 0, 1, height + 4);
      context.fillStyle = "#9a9ca4";
      if (x + context.measureText(label).width <= width) context.fillText(label, x, height + TIME_AXIS_HEIGHT - 2);
    }
  }
}
