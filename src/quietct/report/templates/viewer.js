"use strict";

const MARK_COLOUR = "#ffb840";
const CROP_PIXELS = 320;
const DRAWN_AT_ONCE = 3;  // Later series are drawn as they come into view.

const bytesOf = base64 => Uint8Array.from(atob(base64), character => character.charCodeAt(0));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** An opaque pixel, as ImageData stores it on a little-endian machine. */
const rgb = (red, green, blue) => 255 << 24 | blue << 16 | green << 8 | red;
const grey = level => 0x010101 * clamp(Math.round(level), 0, 255) | 255 << 24;

function paint(canvas, frame, spacingMm, zoom, colourAt) {
  const image = new ImageData(frame.columns, frame.rows), pixels = new Int32Array(image.data.buffer);
  for (let pixel = 0; pixel < pixels.length; pixel++) pixels[pixel] = colourAt(pixel);
  const source = new OffscreenCanvas(frame.columns, frame.rows);
  source.getContext("2d").putImageData(image, 0, 0);
  canvas.width = frame.columns * zoom;
  canvas.height = frame.rows * zoom;
  canvas.style.aspectRatio = frame.columns * spacingMm[1] / (frame.rows * spacingMm[0]);
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = false;
  context.drawImage(source, 0, 0, canvas.width, canvas.height);
}

function whenNear(elements, act) {
  const observer = new IntersectionObserver(entries => {
    for (const {target} of entries.filter(entry => entry.isIntersecting)) {
      observer.unobserve(target);
      act(target);
    }
  }, {rootMargin: "600px"});
  elements.forEach(element => observer.observe(element));
}

/** Circles a spot from outside, so that the line hides none of it. */
function circle(canvas, frame, spacingMm, [, row, column, diameterMm], label) {
  const step = frame.step ?? 1, zoom = canvas.width / frame.columns, context = canvas.getContext("2d");
  const x = ((column - frame.left) / step + 0.5) * zoom, y = ((row - frame.top) / step + 0.5) * zoom;
  const [down, across] = spacingMm.map(mm => (0.65 * diameterMm + 3) / mm / step * zoom);
  context.strokeStyle = context.fillStyle = MARK_COLOUR;
  context.lineWidth = Math.max(1, canvas.width / (frame.step ? 280 : 140));
  context.beginPath();
  context.ellipse(x, y, across, down, 0, 0, 2 * Math.PI);
  context.stroke();
  context.font = `${canvas.width / 26}px sans-serif`;
  if (label) context.fillText(label, x + across, y - down / 2);
}

class SeriesView {
  constructor(section) {
    this.section = section;
    this.detail = JSON.parse(this.one(".detail").textContent);
    this.window = {width: 400, level: 40};
    this.cropHu = new Map();
    for (const button of this.all("[data-width]")) button.onclick = () => this.chooseWindow(button);
    for (const button of this.all(".go")) button.onclick = () => this.goTo(Number(button.dataset.slice));
    this.one(".marks")?.addEventListener("change", () => this.draw());
    this.places = this.all(":scope > .places .place");
    whenNear(this.all(".more .place"), place => {
      this.places.push(place);
      this.drawPlace(place);
    });
    if (this.detail.film) this.setUpScrolling();
    this.draw();
  }

  one(selector) { return this.section.querySelector(selector); }
  all(selector) { return [...this.section.querySelectorAll(selector)]; }
  get marked() { return this.one(".marks")?.checked; }
  windowed(hu, {width, level} = this.window) { return 255 * ((hu - level) / width + 0.5); }

  /** Until the reader chooses a window, a finding in lung or bone gets its own, or it would be plain black or white. */
  presetFor(crop) {
    const shows = ({level, width}) => Math.abs(crop.level_hu - level) < width / 2;
    return this.chosen || shows(this.window) ? undefined : this.all("[data-width]").find(({dataset}) => shows(dataset));
  }

  chooseWindow(chosen) {
    this.chosen = true;
    this.window = {width: Number(chosen.dataset.width), level: Number(chosen.dataset.level)};
    for (const button of this.all("[data-width]")) button.setAttribute("aria-pressed", button === chosen);
    this.draw();
  }

  async draw() {
    await Promise.all([this.detail.film && this.drawSlice(), ...this.places.map(place => this.drawPlace(place))]);
    this.section.dataset.drawn = `${this.window.width}/${this.window.level}`;
  }

  async drawPlace(place) {
    const number = Number(place.dataset.finding), {crops, findings, scales, spacing_mm: spacingMm} = this.detail;
    const crop = crops[number], finding = findings[number], size = crop.rows * crop.columns;
    if (!this.cropHu.has(number)) {
      const inflated = new Blob([bytesOf(crop.hu)]).stream().pipeThrough(new DecompressionStream("deflate"));
      this.cropHu.set(number, new Int16Array(await new Response(inflated).arrayBuffer()));
    }
    const hu = this.cropHu.get(number), zoom = Math.ceil(CROP_PIXELS / crop.columns);
    const preset = this.presetFor(crop);
    place.querySelector(".preset").textContent = preset ? `, ${preset.textContent.toLowerCase()} window` : "";
    const colours = [
      pixel => grey(this.windowed(hu[pixel], preset?.dataset)),
      pixel => grey(this.windowed(hu[size + pixel], preset?.dataset)),
      pixel => grey(128 + 127 * (hu[pixel] - hu[size + pixel]) / scales.residual_hu),
    ];
    place.querySelectorAll("canvas").forEach((canvas, panel) => {
      paint(canvas, crop, spacingMm, zoom, colours[panel]);
      if (this.marked) circle(canvas, crop, spacingMm, [finding.index, finding.row, finding.column, finding.diameter_mm]);
      canvas.onmousemove = event => {
        const row = clamp(Math.floor(event.offsetY / canvas.clientHeight * crop.rows), 0, crop.rows - 1);
        const column = clamp(Math.floor(event.offsetX / canvas.clientWidth * crop.columns), 0, crop.columns - 1);
        const pixel = row * crop.columns + column;
        this.one(".probe").value =
          `Row ${crop.top + row}, column ${crop.left + column}: original ${hu[pixel]} HU, denoised ${hu[size + pixel]} HU`;
      };
    });
  }

  setUpScrolling() {
    const {findings, slice_rsi: rsi, depths_mm: depthsMm} = this.detail, film = this.one(".film");
    this.slider = this.one("input[type=range]");
    const highestRsi = rsi.indexOf(Math.max(...rsi.filter(value => value !== null)));
    this.slider.value = this.frameNearest(findings[0]?.index ?? (highestRsi < 0 ? depthsMm.length >> 1 : highestRsi));
    this.slider.oninput = () => this.drawSlice();
    film.onclick = () => film.classList.toggle("enlarged");
    const scroll = (event, frames) => {
      const before = this.slider.value;
      this.slider.valueAsNumber += frames;
      if (this.slider.value === before) return;  // At either end the page scrolls on.
      event.preventDefault();
      this.drawSlice();
    };
    film.addEventListener("wheel", event => scroll(event, Math.sign(event.deltaY)), {passive: false});
    const frames = {ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 10, PageUp: -10};
    film.onkeydown = event => scroll(event, frames[event.key] ?? 0);

    this.chart = this.one(".chart");
    if (!this.chart) return;
    this.cursor = this.chart.appendChild(document.createElementNS(this.chart.namespaceURI, "line"));
    Object.entries({class: "event", y1: 22, y2: 114}).forEach(pair => this.cursor.setAttribute(...pair));
    this.chart.onpointerdown = this.chart.onpointermove = event => {
      if (!event.buttons) return;
      const {x} = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.chart.getScreenCTM().inverse());
      this.slider.value = this.frameNearest((x - this.chart.dataset.left) / this.chart.dataset.step - 0.5);
      this.drawSlice();
    };
  }

  frameNearest(index) {
    const distances = this.detail.film.indices.map(other => Math.abs(other - index));
    return distances.indexOf(Math.min(...distances));
  }

  goTo(index) {
    if (!this.detail.film?.indices.includes(index)) return this.one(".abridged")?.scrollIntoView({block: "center"});
    this.slider.value = this.frameNearest(index);
    this.one(".scroller").scrollIntoView({block: "nearest"});
    this.one(".film").focus({preventScroll: true});
    this.drawSlice();
  }

  async drawSlice() {
    const {film, findings, slice_rsi: rsi, depths_mm: depthsMm, spacing_mm: spacingMm} = this.detail;
    const frame = this.slider.valueAsNumber, index = film.indices[frame], size = film.rows * film.columns;
    const tiles = await createImageBitmap(new Blob([bytesOf(film.frames[frame])], {type: "image/jpeg"}));
    if (frame !== this.slider.valueAsNumber) return;  // The reader has scrolled on.
    const context = new OffscreenCanvas(tiles.width, tiles.height).getContext("2d", {willReadFrequently: true});
    context.drawImage(tiles, 0, 0);
    const rgba = context.getImageData(0, 0, tiles.width, tiles.height).data;
    const level = (tile, pixel) => rgba[4 * (tile * size + pixel)];
    const audited = pixel => level(3, pixel) > film.audited_level / 2;
    const greys = Uint8ClampedArray.from(HU_OF_LEVEL, hu => this.windowed(hu));
    const colours = [
      pixel => grey(greys[level(0, pixel)]),
      pixel => grey(greys[level(1, pixel)]),
      pixel => grey(audited(pixel) ? 128 + 127 * (level(2, pixel) - 128) / film.residual_levels : 0),
      pixel => {
        const heat = Math.max(0, level(3, pixel) - film.audited_level) / (255 - film.audited_level);
        const cover = Math.min(1, 2 * heat), under = (1 - cover) * 0.5 * greys[level(1, pixel)];
        return rgb(under + 255 * cover, under + 255 * heat * heat, under);
      },
    ];
    this.all(".film canvas").forEach((canvas, panel) => {
      paint(canvas, film, spacingMm, Math.ceil(CROP_PIXELS / film.columns), colours[panel]);
      if (this.marked) findings.forEach(({spots}, number) => {
        for (const spot of spots) if (spot[0] === index) circle(canvas, film, spacingMm, spot, number + 1);
      });
    });
    const rsiText = rsi[index] == null ? "" : `, RSI ${rsi[index].toFixed(3)}`;
    this.one(".where").value = `Slice ${index + 1} of ${depthsMm.length}, at ${depthsMm[index]} mm${rsiText}`;
    if (!this.chart) return;
    const x = Number(this.chart.dataset.left) + (index + 0.5) * this.chart.dataset.step;
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, x);
  }
}

const sections = [...document.querySelectorAll(".series > .detail")].map(detail => detail.parentElement);
sections.slice(0, DRAWN_AT_ONCE).forEach(section => new SeriesView(section));
whenNear(sections.slice(DRAWN_AT_ONCE), section => new SeriesView(section));
