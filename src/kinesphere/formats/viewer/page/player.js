// The controls, which keep the video, the 3D view and the plots on one frame. Playback skips time gaps.

const LARGE_STEP_FRAME_COUNT = 10;
const TIMESTAMP_TOLERANCE_SECONDS = 0.001;

const video = getElement("video");
const videoFile = readEmbeddedFile("video", "video/mp4");
const videoView = videoFile.size ? new VideoView(video, getElement("overlay")) : null;
const state = { frameIndex: 0, isPlaying: false, person: null, plots: [], sceneView: null, animationFrameId: 0 };

const canPlayVideo = () => videoView && !video.error;
const formatSpan = ({ start, stop }) => `${clip.times[start].toFixed(2)}–${formatSeconds(clip.times[stop - 1])}`;

function setMessage(id, text) {
  const element = getElement(id);
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** Returns a message about what is missing in the current frame, or an empty string. */
function getStatus({ selectedPose, followedPart }) {
  const { person, frameIndex } = state;
  if (!person) return "Nobody was found.";
  if (!isInSpan(person, frameIndex)) return `Person ${person.id} is absent. Their track spans ${formatSpan(person)}.`;
  if (!selectedPose) return `Person ${person.id} is not tracked in this frame.`;
  if (gapIndices.has(frameIndex)) return `Gap: no frames until ${formatSeconds(clip.times[frameIndex + 1])}.`;
  if (followedPart === "body") return "";
  if (followedPart === "face") return selectedPose.face ? "" : "The face is not tracked in this frame.";
  return getJoint(selectedPose, `${followedPart}_middle_4`)
    ? ""
    : `The ${followedPart} hand is not tracked in this frame.`;
}

function showFrame(requestedIndex = state.frameIndex) {
  const frameIndex = clamp(requestedIndex, 0, lastFrameIndex);
  state.frameIndex = frameIndex;
  const poses = clip.people
    .filter((person) => isTracked(person, frameIndex))
    .map((person) => getPose(person, frameIndex));
  const view = {
    poses,
    selectedPose: poses.find((pose) => pose.person === state.person),
    followedPart: getElement("follow").value,
    showsSkeletonOnVideo: getElement("skeleton").getAttribute("aria-pressed") === "true",
  };
  getElement("scrubber").value = frameIndex;
  getElement("clock").value = `frame ${clip.frameNumbers[frameIndex]}, ${formatSeconds(clip.times[frameIndex])}`;
  setMessage("status", getStatus(view));
  videoView?.showView(view);
  state.sceneView?.showView(view);
  for (const plot of state.plots) plot.showFrame(frameIndex);
}

function seekToFrame(frameIndex) {
  pausePlayback();
  showFrame(frameIndex);
  if (!canPlayVideo()) return;
  // In the middle of the frame's interval, rounding cannot select a neighbor.
  const start = clip.playbackTimes[state.frameIndex];
  const end = clip.playbackTimes[state.frameIndex + 1] ?? start + 4 * TIMESTAMP_TOLERANCE_SECONDS;
  video.currentTime = (start + end) / 2;
}

function pausePlayback() {
  state.isPlaying = false;
  getElement("play").textContent = "Play";
  cancelAnimationFrame(state.animationFrameId);
  video.pause();
}

function startPlayback() {
  if (state.frameIndex === lastFrameIndex) seekToFrame(0);
  state.isPlaying = true;
  getElement("play").textContent = "Pause";
  if (canPlayVideo())
    video.play().catch(() => {}); // rejected by an immediate pause, or reported by `onerror`
  else scheduleClockTick(clip.playbackTimes[state.frameIndex], performance.now());
}

function togglePlayback() {
  if (state.isPlaying) seekToFrame(state.frameIndex);
  else startPlayback();
}

/** Plays without a video, from `playbackTime` seconds at the `performance.now()` of `timestamp`. */
function scheduleClockTick(playbackTime, timestamp) {
  state.animationFrameId = requestAnimationFrame((now) => {
    const time = playbackTime + (Math.max(0, now - timestamp) / 1000) * getElement("speed").value;
    const frameIndex = findFrameIndex(clip.playbackTimes, time);
    if (frameIndex !== state.frameIndex) showFrame(frameIndex);
    if (frameIndex < lastFrameIndex) scheduleClockTick(time, now);
    else pausePlayback();
  });
}

function handleVideoFrame(_, { mediaTime }) {
  if (state.isPlaying) showFrame(findFrameIndex(clip.playbackTimes, mediaTime + TIMESTAMP_TOLERANCE_SECONDS));
  video.requestVideoFrameCallback(handleVideoFrame);
}

function handleVideoError() {
  getElement("video-warning").hidden = false;
  if (state.isPlaying) startPlayback();
}

function selectPerson(person) {
  const { plots, omittedMovements } = createPlots(getElement("plots"), person, seekToFrame);
  Object.assign(state, { person, plots });
  setMessage(
    "omitted-plots",
    omittedMovements.length ? `Not visible in any frame: ${omittedMovements.join(", ")}.` : "",
  );
}

function handlePersonChange({ target }) {
  selectPerson(clip.people[target.selectedIndex]);
  if (isInSpan(state.person, state.frameIndex)) showFrame();
  else seekToFrame(state.person.start);
}

function updateLegend() {
  const bodyColors = { left: clip.colors.left, right: clip.colors.right, inferred: "#8a8c94" };
  const colors = clip.fingerColors[getElement("follow").value] ?? bodyColors;
  const keys = Object.entries(colors).flatMap(([text, color]) => [createLegendKey(text, color), " "]);
  getElement("legend").replaceChildren(...keys);
}

// Space and the arrow keys work whichever control has the focus. Enter activates that control.
function handleKey(event) {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey || !(direction || event.key === " ")) return;
  event.preventDefault();
  if (event.type === "keyup") return; // some browsers click a focused button on keyup
  if (direction) seekToFrame(state.frameIndex + direction * (event.shiftKey ? LARGE_STEP_FRAME_COUNT : 1));
  else if (!event.repeat) togglePlayback();
}

function initializeControls() {
  for (const person of clip.people) {
    const label = `${person.id}${person.isWearer ? " (wearer)" : ""}: ${formatSpan(person)}`;
    getElement("person").add(new Option(label, person.id));
  }
  if (!clip.people.some((person) => person.hasFace)) document.querySelector("option[value=face]").remove();
  for (const id of ["person", "follow"]) getElement(id).parentElement.hidden = !clip.people.length;
  getElement("person").onchange = handlePersonChange;
  getElement("follow").onchange = () => {
    updateLegend();
    showFrame();
  };
  getElement("skeleton").onclick = ({ target }) => {
    target.setAttribute("aria-pressed", target.getAttribute("aria-pressed") !== "true");
    showFrame();
  };
  getElement("scrubber").max = lastFrameIndex;
  getElement("scrubber").oninput = ({ target }) => seekToFrame(Number(target.value));
  getElement("play").onclick = togglePlayback;
  getElement("back").onclick = () => seekToFrame(state.frameIndex - 1);
  getElement("forward").onclick = () => seekToFrame(state.frameIndex + 1);
  getElement("speed").onchange = ({ target }) => (video.playbackRate = target.value);
  document.onkeydown = document.onkeyup = handleKey;
  updateLegend();
}

function initializeVideo() {
  getElement("video-panel").hidden = getElement("skeleton").hidden = !videoView;
  if (!videoView) return;
  video.onended = () => seekToFrame(lastFrameIndex);
  video.onerror = handleVideoError;
  video.src = URL.createObjectURL(videoFile);
  video.requestVideoFrameCallback(handleVideoFrame);
}

async function initializeScene() {
  const gestures = matchMedia("(pointer: coarse)").matches
    ? "Drag to orbit. Two fingers zoom and pan."
    : "Drag to orbit, right-drag to pan, scroll to zoom, double-click to reset.";
  try {
    state.sceneView = new SceneView(await importThree(), getElement("scene"), getElement("labels"));
    setMessage("hint", `${gestures} Grid: ${GRID_SPACING} m.`);
  } catch (error) {
    setMessage("hint", `The 3D view requires WebGL 2: ${error.message}`);
  }
}

initializeControls();
initializeVideo();
await initializeScene();
if (clip.people.length) selectPerson(clip.people[0]);
showFrame();
new ResizeObserver(() => showFrame()).observe(document.querySelector("main"));
document.body.dataset.ready = true;
