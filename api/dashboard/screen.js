// Whatever changes what should be shown calls `redraw`. All the calls of one frame cost one drawing.

let draw = () => {};
let isDue = false;

export function setDrawing(drawing) {
  draw = drawing;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}
