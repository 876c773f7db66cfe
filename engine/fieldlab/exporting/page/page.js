// Shows the frames that Python worked out. Text only ever goes in through textContent.
"use strict";
const element = (id) => document.getElementById(id);
const content = JSON.parse(element("content").textContent);
const { sheets, replay } = content;
const whole = content.cuts[content.units];
const slider = element("tau");
const scroller = element("scroller");
const canvas = element("cards");
const GLIDE_MILLISECONDS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 1 : 450;
const SMALLEST_SMOOTHED = 12; // a smaller filter is shown as crisp squares
const colour = (role) => getComputedStyle(document.body).getPropertyValue(`--${role}`);
const mix = (from, to, share) => from.map((value, i) => value + (to[i] - value) * share);

let layout; // the one that the tiles are gliding to
let scale = 1; // from its pixels to the screen's
let tiles = []; // each has the box that it comes `from`, goes `to` and is at `now`
let cards = new Map(); // the same, by each card's first member
let glideStart = 0;
let followed = -1; // the filter that was clicked
let replayTime = null; // from 0 to 1 during the replay
let playing = false;
let lastPaint = 0;
let paintWanted = false;

function currentCut() {
  return content.cuts[content.stops[Math.round(slider.value / slider.step)]];
}

function drawSprite(pen, sheet, index, box) {
  const { image, columns, width, height, margin } = sheet;
  const left = (index % columns) * (width + 2 * margin) + margin;
  const top = Math.floor(index / columns) * (height + 2 * margin) + margin;
  const isCrisp = content.bars || Math.max(width, height) < SMALLEST_SMOOTHED;
  pen.imageSmoothingEnabled = box[2] < width || !isCrisp;
  pen.drawImage(image, left, top, width, height, ...box);
}

function add(parent, tag, className = "", text = "") {
  const child = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(child);
}

// Send every tile and card towards its place in the frame on show.
function arrange(glides) {
  const frame = replayTime === null ? currentCut() : replay;
  const room = scroller.clientWidth;
  layout = frame.layouts.filter((one) => one.width <= room).pop() || frame.layouts[0];
  scale = room / (layout.width + 2);
  const journey = (old, to) => ({ from: glides && old ? old.now : to, now: to, to });
  const bytes = Uint8Array.from(atob(layout.corners), (letter) => letter.charCodeAt(0));
  tiles = Array.from(new Uint32Array(bytes.buffer), (corner, unit) => {
    const box = [corner % content.rowLength, Math.floor(corner / content.rowLength), ...layout.tile];
    return journey(tiles[unit], box);
  });
  cards = new Map(layout.cards.map((box, i) => {
    const old = cards.get(frame.keys[i]);
    const opacity = glides ? old?.opacity ?? 0 : 1;
    return [frame.keys[i], { ...journey(old, box), head: frame.heads[i], opacity, faded: opacity }];
  }));
  element("sheet").style.height = `${layout.height * scale}px`;
  element("headings").replaceChildren();
  for (const [text, top] of layout.headings) {
    const heading = add(element("headings"), "div", "", text);
    heading.style.top = `${(top + 3) * scale}px`;
    heading.style.fontSize = `${Math.max(12, Math.min(14 * scale, room / 26))}px`;
  }
  glideStart = performance.now();
  advanceGlide(0);
  wantPaint();
}

function advanceGlide(share) {
  for (const one of [...tiles, ...cards.values()]) one.now = mix(one.from, one.to, share);
  for (const card of cards.values()) card.opacity = card.faded + (1 - card.faded) * share;
}

function wantPaint() {
  if (!paintWanted) requestAnimationFrame(paint);
  paintWanted = true;
}

function paint() {
  paintWanted = false;
  const now = performance.now();
  if (playing) replayTime += Math.min(now - lastPaint, 100) / (1000 * replay.seconds);
  lastPaint = now;
  if (replayTime > 1.08) showCut(); // the last step stays for a moment
  const glided = Math.min(1, Math.max(0, now - glideStart) / GLIDE_MILLISECONDS);
  advanceGlide(1 - (1 - glided) ** 3);

  // The canvas is only as large as the view, because tablets refuse a very tall one.
  const { clientWidth, clientHeight, scrollTop } = scroller;
  canvas.width = clientWidth * devicePixelRatio;
  canvas.height = clientHeight * devicePixelRatio;
  canvas.style.width = `${clientWidth}px`;
  canvas.style.height = `${clientHeight}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio * scale, devicePixelRatio * scale);
  pen.translate(1, -scrollTop / scale);
  const inView = ([, top, , height]) =>
    (top + height) * scale > scrollTop && top * scale < scrollTop + clientHeight;
  if (replayTime === null) paintCards(pen, inView);
  else paintReplay(pen, inView);
  if (playing || glided < 1) wantPaint();
}

function paintCards(pen, inView) {
  const { gap, tile } = layout;
  pen.fillStyle = "#f7f7f7";
  pen.strokeStyle = colour("line");
  for (const { now, head, opacity } of cards.values()) {
    if (!inView(now)) continue;
    pen.globalAlpha = opacity;
    pen.beginPath();
    if (pen.roundRect) pen.roundRect(...now, 5);
    else pen.rect(...now);
    pen.fill();
    pen.stroke();
    const box = [now[0] + gap, now[1] + gap, 2 * tile[0] + gap, 2 * tile[1] + gap];
    drawSprite(pen, sheets.filters, head, box);
  }
  pen.globalAlpha = 1;
  tiles.forEach(({ now }, unit) => inView(now) && drawSprite(pen, sheets.filters, unit, now));
  if (followed >= 0) {
    pen.strokeStyle = colour("accent");
    pen.lineWidth = 2;
    pen.strokeRect(...tiles[followed].now);
  }
}

function paintReplay(pen, inView) {
  const { frames, units } = replay;
  const time = Math.min(replayTime, 1);
  const after = Math.max(1, frames.findIndex((frame) => frame.time >= time));
  const share = (time - frames[after - 1].time) / (frames[after].time - frames[after - 1].time);
  for (const [index, opacity] of [[after - 1, 1], [after, share]]) {
    pen.globalAlpha = opacity;
    tiles.forEach(({ now }, unit) => {
      if (inView(now)) drawSprite(pen, sheets.replay, index * units + unit, now);
    });
  }
  showFrame(frames[share < 0.5 ? after - 1 : after]);
}

// Show the words and the rebuilt pictures of a cut, or of a step of training.
let frameOnShow;
function showFrame(frame) {
  if (frame === frameOnShow) return;
  frameOnShow = frame;
  element("headline").textContent = frame.headline;
  element("sentence").textContent = frame.sentence;
  element("dot").hidden = frame.error == null;
  if (frame.error != null) {
    const [left, top] = onCurve([frame.step, frame.error]);
    Object.assign(element("dot").style, { left: `${left}%`, top: `${top}%` });
  }
  if (element("results").hidden) return;
  const grid = element("samples");
  const reference = frame.step === undefined ? whole : replay.frames[replay.frames.length - 1];
  const isAnswers = whole.answers && frame.rebuilt === undefined;
  element("results-title").textContent = isAnswers ? "What it answers" : "What it rebuilds";
  const columns = [{ column: content.sampleName, rebuilt: 0 }, reference, frame];
  grid.replaceChildren();
  for (const { column } of columns) add(grid, "div", "column", column);
  for (let sample = 0; sample < content.samples; sample++) {
    for (const { rebuilt, answers } of columns) {
      if (rebuilt === undefined) {
        const changed = answers && answers[sample] !== whole.answers[sample];
        add(grid, "div", changed ? "answer changed" : "answer", answers?.[sample]);
        continue;
      }
      const { width, height } = sheets.samples;
      const zoom = Math.ceil(160 / Math.max(width, height));
      const size = { width: width * zoom, height: height * zoom };
      const pen = Object.assign(add(grid, "canvas"), size).getContext("2d");
      drawSprite(pen, sheets.samples, rebuilt + sample, [0, 0, size.width, size.height]);
    }
  }
}

function setReplay(time, plays) {
  replayTime = time;
  playing = plays;
  document.body.classList.toggle("replaying", time !== null);
  element("replay").textContent = time === null ? "Replay training" : plays ? "Pause" : "Go on";
}

function showCut() {
  setReplay(null, false);
  const cut = currentCut();
  const tau = Number(slider.value);
  const value = element("value");
  value.textContent = `τ = ${tau.toFixed(2)}`;
  value.style.left = `${100 * tau}%`;
  value.style.transform = `translateX(${-Math.min(85, Math.max(15, 100 * tau))}%)`;
  slider.setAttribute("aria-valuetext", `${value.textContent}. ${cut.headline}. ${cut.sentence}`);
  showFrame(cut);
  arrange(true);
}

function toggleReplay() {
  const starts = replayTime === null;
  setReplay(replayTime ?? 0, !playing);
  lastPaint = performance.now();
  if (starts) {
    scroller.scrollTop = 0;
    arrange(false);
  }
  wantPaint();
}

function unitUnder({ offsetX, offsetY }) {
  const x = offsetX / scale - 1;
  const y = (offsetY + scroller.scrollTop) / scale;
  return tiles.findIndex(({ now: [left, top, width, height] }) =>
    x >= left && x < left + width && y >= top && y < top + height);
}

function drawCost() {
  const cuts = content.stops.map((count) => content.cuts[count]);
  const worst = cuts.reduce((one, other) => (other.cost > one.cost ? other : one));
  if (!(worst.cost > 0)) return;
  const points = cuts.map(({ cost }, i) =>
    [100 * i * slider.step, 100 - (100 * Math.max(cost, 0)) / worst.cost]).join(" ");
  element("cost").setAttribute("points", points);
  element("cost-area").setAttribute("points", `0,100 ${points} 100,100`);
  element("worst").textContent = worst.label;
}

const steps = (replay?.curve ?? []).map(([step]) => step);
const errors = (replay?.curve ?? []).map(([, error]) => error);
const [lowest, highest] = [Math.min(...errors), Math.max(...errors)];

function onCurve([step, error]) {
  const across = (step - steps[0]) / (steps[steps.length - 1] - steps[0] || 1);
  return [100 * across, 5 + (90 * (highest - error)) / (highest - lowest || 1)];
}

function drawTraining() {
  element("training").hidden = false;
  element("training-title").textContent = replay.title;
  element("curve").setAttribute("points", replay.curve.map(onCurve).join(" "));
  element("highest").textContent = Number(highest.toPrecision(3));
  element("lowest").textContent = Number(lowest.toPrecision(3));
  element("first-step").textContent = steps[0];
  element("last-step").textContent = steps[steps.length - 1];
}

function start() {
  slider.step = 1 / (content.stops.length - 1);
  slider.value = content.start;
  element("note").textContent = content.note;
  element("replay").hidden = !replay;
  element("results").hidden = !whole.answers && whole.rebuilt === undefined;
  drawCost();
  if (steps.length > 1) drawTraining();
  showCut();
  slider.addEventListener("input", showCut);
  element("replay").addEventListener("click", toggleReplay);
  scroller.addEventListener("scroll", wantPaint);
  canvas.addEventListener("mousemove", (event) => {
    const unit = unitUnder(event);
    canvas.title = unit < 0 ? "" : `Filter ${unit + 1}. Click to follow it as τ moves.`;
  });
  canvas.addEventListener("click", (event) => {
    const unit = unitUnder(event);
    followed = unit < content.units ? unit : -1;
    wantPaint();
  });
  new ResizeObserver(() => arrange(false)).observe(scroller);
}

Promise.all(Object.values(sheets).map((sheet) => new Promise((loaded) => {
  sheet.image = Object.assign(new Image(), { onload: loaded, src: sheet.url });
}))).then(start);
