// One board for each kind of scene. `draw(view)` shows a frame, where a view has:
//   frame, action   the position, and the action taken from it (undefined at the end)
//   options         a Map from each action to its value, and its worth from 0 to 1
//   from            when stepping forward: the frame and action before, and the time to take

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

class GridBoard {
  constructor(scene, extraRows = 0) {
    Object.assign(this, scene);
    this.root = element("div", "grid");
    this.root.style.cssText = `--rows: ${this.rows + extraRows}; --cols: ${this.cols}`;
  }

  cell(index, className = "", text = "") {
    const cell = element("div", className, text);
    cell.dataset.cell = index;
    cell.style.cssText = `--row: ${Math.floor(index / this.cols)}; --col: ${index % this.cols}`;
    return cell;
  }

  // The transform that makes the cell `to` appear at `from`.
  offset(from, to) {
    const rows = Math.floor(from / this.cols) - Math.floor(to / this.cols);
    return `translate(${100 * ((from % this.cols) - (to % this.cols))}%, ${100 * rows}%)`;
  }

  slide(cell, from, to, duration) {
    const transform = [this.offset(from, to), "none"];
    return cell.animate({ transform }, { duration, easing: "ease-out" });
  }
}

class Board2048 extends GridBoard {
  tile(index, exponent, className) {
    const text = String(2 ** exponent);
    const tile = this.cell(index, className, text);
    tile.style.backgroundColor = this.colours[Math.min(exponent, this.colours.length - 1)];
    tile.style.color = exponent < this.light ? "" : "white";
    tile.style.setProperty("--size", Math.min(0.4, 1.08 / text.length));
    return tile;
  }

  // Where each tile goes. Two that merge have the same target.
  journeys(frame, action) {
    const { rows, cols } = this;
    const [lines, length] = action % 2 ? [rows, cols] : [cols, rows];
    const journeys = [];
    for (let line = 0; line < lines; line++) {
      const at = (step) => {
        const place = action === 1 || action === 2 ? length - 1 - step : step;
        return action % 2 ? line * cols + place : place * cols + line;
      };
      for (let step = 0, last = -1, mergeable = 0; step < length; step++) {
        const exponent = parseInt(frame[at(step)], 32);
        if (!exponent) continue;
        const merges = exponent === mergeable;
        mergeable = merges ? 0 : exponent;
        journeys.push({ from: at(step), to: at(merges ? last : ++last), exponent, merges });
      }
    }
    return journeys;
  }

  draw({ frame, from }) {
    const journeys = from ? this.journeys(from.frame, from.action) : [];
    const parts = [...frame].map((_, index) => this.cell(index));
    const time = from ? from.duration / 2 : 0;
    [...frame].forEach((digit, index) => {
      if (digit === "0") return;
      const tile = this.tile(index, parseInt(digit, 32), "tile");
      const arriving = journeys.filter((journey) => journey.to === index);
      if (arriving.length === 1) {
        this.slide(tile, arriving[0].from, index, time);
      } else if (from) {
        for (const journey of arriving) {
          const half = this.tile(index, journey.exponent, "merging");
          this.slide(half, journey.from, index, time).onfinish = () => half.remove();
          parts.push(half);
        }
        const timing = { delay: time, duration: time, fill: "backwards" };
        tile.animate({ scale: arriving.length ? [0.9, 1.12, 1] : [0.2, 1] }, timing);
        tile.animate({ opacity: [0, 1] }, { ...timing, duration: 1 });
      }
      parts.push(tile);
    });
    this.root.replaceChildren(...parts);
  }
}

class IsolationBoard extends GridBoard {
  draw({ frame, action, options, from }) {
    const parts = [...frame].map((mark, index) => {
      const option = options.get(index);
      const kind = !".+".includes(mark) ? "blocked" : option ? "option" : mark === "+" ? "legal" : "open";
      const cell = this.cell(index, index === action ? `${kind} chosen` : kind);
      if (kind === "legal") {
        const letter = String.fromCharCode(97 + (index % this.cols));
        cell.textContent = letter + (Math.floor(index / this.cols) + 1);
      } else if (option) {
        cell.textContent = option.value === null ? "" : this.brief(option.value);
        cell.style.setProperty("--worth", option.worth);
      }
      return cell;
    });
    for (const [mark, name] of [["0", "first"], ["1", "second"]]) {
      const index = frame.indexOf(mark);
      if (index < 0) continue;
      const player = this.cell(index, `player ${name}`, mark);
      const before = from ? from.frame.indexOf(mark) : -1;
      if (before >= 0) this.slide(player, before, index, from.duration);
      parts.push(player);
    }
    this.root.replaceChildren(...parts);
  }

  brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 }).format;
}

// A frame is the cells from the top, and then the piece. The piece waits above the well.
class TetrisBoard extends GridBoard {
  constructor(scene) {
    super(scene, 4);
    this.root.classList.add("well");
    const count = (this.rows + 4) * this.cols;
    this.cells = Array.from({ length: count }, (_, index) => this.cell(index));
    this.root.append(...this.cells);
  }

  draw({ frame, action }) {
    const { cols, rows } = this;
    const marks = "^".repeat(4 * cols) + frame.slice(0, rows * cols);
    const kinds = [...marks].map((mark) => ({ "^": "above", ".": "open" })[mark] ?? "blocked");
    const shape = this.shapes[frame.slice(rows * cols)]?.[Math.floor(action / cols)];
    if (shape && shape.every(([, col]) => col + (action % cols) < cols)) {
      let places = shape.map(([up, col]) => (3 - up) * cols + col + (action % cols));
      const start = places;
      while (places.every((index) => ["above", "open"].includes(kinds[index + cols]))) {
        places = places.map((index) => index + cols);
      }
      for (const index of places) kinds[index] = "landing";
      for (const index of start) kinds[index] = "piece";
    }
    this.cells.forEach((cell, index) => {
      if (cell.className !== kinds[index]) cell.className = kinds[index];
    });
  }
}

class TextBoard {
  root = element("pre");

  draw({ frame }) {
    this.root.textContent = frame;
  }
}

const BOARDS = { 2048: Board2048, isolation: IsolationBoard, tetris: TetrisBoard };
