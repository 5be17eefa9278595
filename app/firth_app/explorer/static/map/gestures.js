// Translates wheel, drag, pinch and key events into calls of a viewport's pan, zoom, hover and tap.

const MAX_TAP_PIXELS = 5;
const KEY_PAN_PIXELS = 60;
export const ZOOM_STEP = 1.5;

/** Make the events of `canvas` control `viewport`. */
export function addGestureListeners(canvas, viewport) {
  const pointers = new Map();
  let dragDistance = 0;
  const getPosition = (event) => ({ x: event.offsetX, y: event.offsetY });
  const getCentroid = () => {
    const [first, second = first] = pointers.values();
    const spread = Math.hypot(first.x - second.x, first.y - second.y);
    return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, spread };
  };

  canvas.addEventListener("pointerdown", (event) => {
    dragDistance = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, getPosition(event));
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return viewport.hover(getPosition(event));
    const before = getCentroid();
    pointers.set(event.pointerId, getPosition(event));
    const after = getCentroid();
    dragDistance += Math.hypot(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) viewport.zoom(after.spread / before.spread, before);
    viewport.pan(after.x - before.x, after.y - before.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && dragDistance < MAX_TAP_PIXELS && event.button === 0)
      viewport.tap(getPosition(event));
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => viewport.hover(null));

  const onWheel = (event) => {
    if (event.deltaY > 0 && viewport.isZoomedOut && !event.ctrlKey) return; // Let the page scroll.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    // Touchpad pinch sets ctrlKey.
    viewport.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), getPosition(event));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  const keys = {
    ArrowLeft: () => viewport.pan(KEY_PAN_PIXELS, 0),
    ArrowRight: () => viewport.pan(-KEY_PAN_PIXELS, 0),
    ArrowUp: () => viewport.pan(0, KEY_PAN_PIXELS),
    ArrowDown: () => viewport.pan(0, -KEY_PAN_PIXELS),
    "+": () => viewport.zoom(ZOOM_STEP),
    "=": () => viewport.zoom(ZOOM_STEP),
    "-": () => viewport.zoom(1 / ZOOM_STEP),
    0: () => viewport.zoom(0),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}
