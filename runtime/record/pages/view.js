// Asks for the state about ten times a second. Text is only ever set as text.
"use strict";

const PERIOD_MS = 100, TIMEOUT_MS = 2000, SILENT_S = 1;
const QUANTITY = /(\d[\d.,]* (?:ms|m\/s|m|s|fps|MB)\b)/;
const byId = (id) => document.getElementById(id);
const fixed = (value, digits, unit) => (value == null ? "–" : `${value.toFixed(digits)}${unit}`);
const joined = (...parts) => parts.filter(Boolean).join(" · ");

function children(parent, template, count) {
  while (parent.children.length < count) parent.append(byId(template).content.cloneNode(true));
  while (parent.children.length > count) parent.lastElementChild.remove();
  return [...parent.children];
}

// Sets an element's text, and keeps each number in it on one line with its unit.
function write(element, text) {
  if (element.textContent === text) return;
  const whole = (part) => Object.assign(document.createElement("span"), { className: "whole", textContent: part });
  element.replaceChildren(...text.split(QUANTITY).map((part, index) => (index % 2 ? whole(part) : part)));
}

function showBanner([kind, headline, detail]) {
  byId("status").className = `status ${kind}`;
  [headline, detail].forEach((text, index) => write(byId("status").children[index], text));
}

function showEyes(state) {
  const { width, height, overlay, horizon } = state;
  const names = state.eyes === 2 ? ["Left", "Right", "Depth"] : state.eyes ? ["Camera"] : [];
  const rows = [1, 2, 3, 4, 5].map((row) => `M0 ${(row * height) / 6}H${width}`).join("");
  children(byId("eyes"), "eye", names.length).forEach((figure, eye) => {
    const picture = eye === 2 ? state.depth && { address: state.depth } : state.pictures?.[eye];
    const draw = (name, path) => figure.querySelector(name).setAttribute("d", (picture && path) || "");
    const guided = byId("guides").checked && eye < 2;
    const shot = figure.querySelector("svg");
    shot.setAttribute("viewBox", `0 0 ${width} ${height}`);
    shot.setAttribute("aria-label", names[eye]);
    shot.classList.toggle("alarm", Boolean(overlay?.alarm));
    shot.classList.toggle("depth", eye === 2);
    figure.querySelector("image").setAttribute("href", picture ? picture.address : "");
    figure.querySelector("text").textContent = picture ? "" : state.paused ? "paused: the board is busy" : "no picture";
    draw(".guide", guided && `${rows}M${width / 2} 0V${height}`);
    draw(".horizon", guided && horizon && `M0 ${horizon[0]}L${width} ${horizon[1]}`);
    const marks = Object.entries((picture && overlay?.paths) || {})
      .filter(([name]) => eye === 0 || (eye === 2 && name.startsWith("box")));
    figure.querySelector("g").replaceChildren(...marks.map(([name, d]) => {
      const path = document.createElementNS(shot.namespaceURI, "path");
      path.setAttribute("class", name);
      path.setAttribute("d", d);
      return path;
    }));
    figure.querySelector("b").textContent = names[eye];
    write(figure.querySelector("figcaption > span"), !picture ? "" : eye === 2
      ? "red 1 m · yellow 3 m · green 6 m · blue 20 m"
      : joined(`brightness ${fixed(100 * picture.brightness, 0, "%")}`,
               `clipped ${fixed(100 * picture.clipped, 0, "%")}`, `sharpness ${fixed(picture.sharpness, 0, "")}`));
  });
}

function showHealth(state) {
  const { autopilot, recorder } = state;
  const tiles = [
    ["Frames", fixed(state.fps, 1, " fps"), state.fps ? `${state.skipped} skipped in 5 s` : "", state.fps === 0],
    ["Latency", fixed(state.p50_ms, 2, " ms"), state.fps ? `p99 ${fixed(state.p99_ms, 2, " ms")}` : ""],
    ["Frame age", fixed(state.age_ms, 0, " ms"), state.skew_ms == null ? "" : `skew ${fixed(state.skew_ms, 1, " ms")}`],
    autopilot
      ? [autopilot.name, autopilot.mode, joined(autopilot.armed ? "armed" : "disarmed",
          autopilot.height_m != null && fixed(autopilot.height_m, 1, " m up"),
          autopilot.switch && `switch ${autopilot.switch}`)]
      : ["Autopilot", state.stale ? "–" : "not heard", ""],
    ["Alarms", fixed(state.alarms, 0, ""), state.alarms == null ? "" : `dodges:\u00a0${state.dodges}, brakes:\u00a0${state.brakes}`],
    recorder
      ? ["Recording", recorder.problem ? "failing" : fixed(recorder.megabytes, 0, " MB"),
         recorder.problem || recorder.place, Boolean(recorder.problem)]
      : ["Recording", state.stale ? "–" : "off", ""],
  ];
  children(byId("health"), "tile", tiles.length).forEach((tile, number) => {
    [...tile.children].forEach((part, index) => write(part, tiles[number][index]));
    tile.className = tiles[number][3] ? "bad" : "";
  });
}

// `late_s` is how long ago jink gave these ages.
function showHistory({ recent_alarms = [], lines = [] }, late_s) {
  const ago = (age_s) => fixed(Math.max(age_s + late_s, 0), 0, " s ago");
  children(byId("alarms"), "alarm", recent_alarms.length).forEach((row, index) => {
    const [number, age_s, outcome, seen, warned_only] = recent_alarms[index];
    [`Alarm ${number}`, ago(age_s), outcome, seen].forEach((text, column) => write(row.children[column], text));
    row.children[2].className = `outcome ${warned_only ? "amber" : "green"}`;
  });
  children(byId("lines"), "line", lines.length).forEach((row, index) => {
    const [age_s, text, urgent] = lines[index];
    row.className = urgent ? "urgent" : "";
    [ago(age_s), text].forEach((words, column) => write(row.children[column], words));
  });
}

// Of a state that has gone out of date, this keeps the layout and the history, and nothing that was measured.
function outdated({ width, height, eyes, recent_alarms, lines }, banner) {
  return { width, height, eyes, recent_alarms, lines, banner, stale: true };
}

let answer = {}, answered_ms = 0;

async function refresh() {
  const giveUp = new AbortController(), timer = setTimeout(() => giveUp.abort(), TIMEOUT_MS);
  let state;
  try {
    state = answer = await (await fetch("state.json", { signal: giveUp.signal })).json();
    answered_ms = Date.now();
    if (state.silent_s > SILENT_S) {
      const silent = ["bad", "Not watching", `The loop has given nothing for ${fixed(state.silent_s, 0, " s")}`];
      state = { ...outdated(state, state.eyes ? silent : state.banner), recorder: state.recorder };
    }
  } catch {
    state = outdated(answer, ["bad", "No answer from jink", "It has stopped, or is out of reach. Trying again."]);
  }
  clearTimeout(timer);
  setTimeout(refresh, PERIOD_MS);
  showBanner(state.banner ?? ["", "Starting…", ""]);
  showEyes(state);
  showHealth(state);
  showHistory(state, (Date.now() - answered_ms) / 1000);
}

refresh();
