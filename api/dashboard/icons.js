// Line icons on a grid of 16.
import { h } from "./dom.js";

const PATHS = {
  alert: "M8 2 14.5 13.5H1.5ZM8 6.5v3M8 11.5v.1",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2ZM8 5v3l2 1.5",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6ZM10 3.5v-1H2.5V10h1",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  info: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2ZM8 7.5V11M8 5.2v.1",
  keyboard: "M1.5 4h13v8h-13ZM5.5 9.5h5M4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10L13 8Z",
  plus: "M8 3v10M3 8h10",
  power: "M8 2v6M4.7 4.2a5.2 5.2 0 1 0 6.6 0",
  retry: "M13 8.5a5 5 0 1 1-1.5-4L13 6M13 2.5V6H9.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5 14 14",
  sliders: "M2.5 5h11M2.5 11h11M10.5 3v4M5.5 9v4",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7Z",
  tick: "M3 8.5 6.5 12 13 4.5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
  tray: "M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.5h3l1-1.5H14",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
