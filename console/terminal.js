// SPDX-License-Identifier: LGPL-2.1-or-later
// A login shell in xterm.js, over the API's WebSocket.

import * as api from "./api.js";
import { button, h, update } from "./dom.js";

/** xterm.js rounds a cell's width down, and at this size that loses next to nothing. */
const FONT = { fontFamily: 'ui-monospace, "DejaVu Sans Mono", monospace', fontSize: 13.4 };
const THEME = { background: "#101412", foreground: "#e5e9e6" };
const PADDING = 20, SCROLL_BAR = 18;
/** A browser's WebSocket has no back-pressure, so the oldest output is dropped beyond this. */
const UNSHOWN_MAX = 1 << 20;
const SHOWN_AT_ONCE = 1 << 14;
const SHOW_EVERY_MS = 16;
const SHELL = 'shell=$(getent passwd "$(id -u)" | cut -d: -f7); exec "${shell:-sh}" -l';

let Terminal;

/** The gateway sends Debian's CommonJS modules, each wrapped in a function. */
async function loadXterm() {
  const link = h("link", { rel: "stylesheet", href: "xterm.css" });
  const styled = new Promise((resolve) => (link.onload = link.onerror = resolve));
  document.head.append(link);
  const { default: sources } = await import("./xterm.js").catch(() => {
    throw new Error("The terminal needs xterm.js: install node-xterm on the host, and reload.");
  });
  const modules = {};
  function load(path) {
    if (!modules[path]) {
      const module = (modules[path] = { exports: {} });
      const require = (name) => load(new URL(`${name}.js`, `file://${path}`).pathname);
      sources[path](module, module.exports, require);
    }
    return modules[path].exports;
  }
  const exported = load("/xterm.js");
  await styled;
  return exported.Terminal ?? exported;
}

function sizeOf(screen) {
  const ruler = h("span.ruler", {}, "W");
  Object.assign(ruler.style, { font: `${FONT.fontSize}px/normal ${FONT.fontFamily}` });
  document.body.append(ruler);
  const { width, height } = ruler.getBoundingClientRect();
  ruler.remove();
  return {
    columns: Math.max(20, Math.floor((screen.clientWidth - PADDING - SCROLL_BAR) / width)),
    rows: Math.max(5, Math.floor((screen.clientHeight - PADDING) / Math.ceil(height))),
  };
}

/** Returns a function that closes the connection. */
function connect(id, screen, { onLeave, onEnd }) {
  const { rows, columns } = sizeOf(screen);
  const terminal = new Terminal({ ...FONT, theme: THEME, rows, cols: columns });
  const socket = api.openSocket(`${api.pathOf(id)}/exec`);
  const decoder = new TextDecoder(), encoder = new TextEncoder(), early = [];
  let unshown = "", timer, end = "The connection was lost.";

  function send(message) {
    if (socket.readyState === WebSocket.CONNECTING) early.push(message);
    else if (socket.readyState === WebSocket.OPEN) socket.send(message);
  }

  function showSome() {
    terminal.write(unshown.slice(0, SHOWN_AT_ONCE));
    unshown = unshown.slice(SHOWN_AT_ONCE);
    timer = unshown && setTimeout(showSome, SHOW_EVERY_MS);
  }

  socket.binaryType = "arraybuffer";
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onclose = () => onEnd(end);
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") {
      const { type, exitCode, message } = JSON.parse(data);
      if (type === "exit") end = `The shell exited with ${exitCode}.`;
      if (type === "error") end = message;
      return;
    }
    unshown += decoder.decode(new Uint8Array(data, 1), { stream: true });
    if (unshown.length > UNSHOWN_MAX) unshown = unshown.slice(-UNSHOWN_MAX / 2);
    if (!timer) showSome();
  };
  send(JSON.stringify(
    { command: SHELL, terminal: true, rows, columns, env: { TERM: "xterm-256color" } }));

  terminal.open(screen);
  const onData = (text) => send(encoder.encode(text));
  if (terminal.onData) terminal.onData(onData);
  else terminal.on("data", onData);
  // The shell takes Tab and Escape, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler((event) => {
    if (socket.readyState === WebSocket.CLOSED) return false;
    if (!event.ctrlKey || event.key !== "]") return true;
    onLeave();
    return false;
  });
  const observer = new ResizeObserver(() => {
    const size = sizeOf(screen);
    if (size.columns === terminal.cols && size.rows === terminal.rows) return;
    terminal.resize(size.columns, size.rows);
    send(JSON.stringify({ type: "resize", ...size }));
  });
  observer.observe(screen);
  screen.terminal = terminal;
  terminal.focus();

  return () => {
    socket.onclose = socket.onmessage = null;
    socket.close();
    observer.disconnect();
    clearTimeout(timer);
    terminal.dispose();
  };
}

export function terminalCard(id) {
  const screen = h("div.screen", { hidden: true });
  const status = h("span.quiet.push", { role: "status" });
  const toggle = button("Open terminal", `terminal ${id}`, () => (isOpen ? close() : open()));
  let isOpen = false, disconnect;

  function setOpen(value, ...text) {
    isOpen = value;
    toggle.textContent = isOpen ? "Close terminal" : "Open terminal";
    update(status, ...text);
  }

  function close() {
    disconnect?.();
    disconnect = undefined;
    screen.hidden = true;
    screen.replaceChildren();
    setOpen(false);
  }

  function onEnd(reason) {
    setOpen(false, reason);
    if (screen.contains(document.activeElement)) toggle.focus();
  }

  async function open() {
    Terminal ??= await loadXterm();
    close();
    if (!screen.isConnected) return;
    screen.hidden = false;
    disconnect = connect(id, screen, { onLeave: () => toggle.focus(), onEnd });
    setOpen(true, h("kbd", {}, "Ctrl+]"), " leaves it");
  }

  const bar = h("div.bar", {}, h("h2", {}, "Terminal"), status, toggle);
  return { element: h("section.card", {}, bar, screen), close };
}
