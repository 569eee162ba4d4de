// The boards of a scene, as runs/records/scenes.py stores it. `draw(moment)` shows a frame, where a moment has:
//   frame, action   the position, and the action taken from it (undefined at the end)
//   options         a Map from each action to its value, its text in brief, and its worth from 0 to 1
//   last            the moves that led here, if they are to be marked: the frame before, their players, and a lone one's action
//   from            when stepping forward: the frame and action before, and the time to take

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

class CellBoard {
  root = element("div", "sheet");
  grid = element("div", "grid");
  caption = element("p", "caption");

  constructor(scene) {
    const { rows, cols, labels } = (this.scene = scene);
    this.looks = scene.palette.map(([colour, text, piece, ink, action]) => {
      return { colour, text, piece, ink, action, isBlank: !text && !piece };
    });
    this.root.classList.toggle("row-labels", labels[0].length > 0);
    this.root.classList.toggle("col-labels", labels[1].length > 0);
    this.root.style.cssText = `--rows: ${rows}; --cols: ${cols}`;
    this.root.style.setProperty("--between", scene.background);
    this.labels = [
      ...labels[0].map((text, row) => this.placed(element("span", "row-label", text), row * cols)),
      ...labels[1].map((text, col) => this.placed(element("span", "col-label", text), col)),
    ];
    this.root.append(this.grid, this.caption);
  }

  read(frame) {
    const length = this.scene.rows * this.scene.cols;
    return Array.from({ length }, (_, index) => this.looks[frame.charCodeAt(index) - 48]);
  }

  placed(part, index) {
    const { cols } = this.scene;
    part.style.cssText = `--row: ${Math.floor(index / cols)}; --col: ${index % cols}`;
    return part;
  }

  cell(index, className, colour = "", text = "", ink = "") {
    const cell = this.placed(element("div", className, text), index);
    cell.dataset.cell = index;
    Object.assign(cell.style, { backgroundColor: colour, color: ink });
    if (text) cell.style.setProperty("--size", Math.min(0.4, 1.08 / text.length));
    return cell;
  }

  // What stands on a square, and can move.
  figure(index, { colour, text, piece, ink }, className = piece ? "piece" : "tile") {
    return this.cell(index, className, piece || colour, text, ink);
  }

  slide(cell, from, to, duration) {
    const { cols } = this.scene;
    const [down, right] = [Math.floor(from / cols) - Math.floor(to / cols), (from % cols) - (to % cols)];
    const transform = [`translate(${100 * right}%, ${100 * down}%)`, "none"];
    return cell.animate({ transform }, { duration, easing: "ease-out" });
  }

  // For each cell, those whose figures arrive there. `Sketch.journeys` does the same for pictures.
  arrivals(before, after, direction) {
    const { rows, cols } = this.scene;
    const arrivals = new Map();
    if (!direction) {
      const changed = (looks, others) => [...looks.keys()].filter((i) => !looks[i].isBlank && looks[i] !== others[i]);
      const left = changed(before, after);
      for (const to of changed(after, before)) {
        const sources = left.filter((from) => before[from] === after[to] && after[from].isBlank);
        if (sources.length === 1) arrivals.set(to, sources);
      }
      return arrivals;
    }
    const isAcross = direction === "left" || direction === "right";
    for (let line = 0; line < (isAcross ? rows : cols); line++) {
      const at = (_, step) => (isAcross ? line * cols + step : step * cols + line);
      const places = Array.from({ length: isAcross ? cols : rows }, at);
      if (direction === "right" || direction === "down") places.reverse();
      const tiles = places.filter((index) => !before[index].isBlank);
      for (const to of places.filter((index) => !after[index].isBlank)) {
        arrivals.set(to, tiles.splice(0, before[tiles[0]] === after[to] ? 1 : 2));
      }
    }
    return arrivals;
  }

  actionAt(look, index) {
    const { cols, clicks } = this.scene;
    return look.action ?? { cells: index, columns: index % cols, rows: Math.floor(index / cols) }[clicks];
  }

  // Each action's cell: its last blank one, as where a piece would drop.
  places(looks) {
    const places = new Map();
    looks.forEach((look, index) => {
      const action = this.actionAt(look, index);
      if (action !== undefined && (look.isBlank || !looks[places.get(action)]?.isBlank)) places.set(action, index);
    });
    return places;
  }

  // Where a move was made: the cell of its action, or else wherever its players have a new piece.
  playedAt(looks, { frame, players, action }) {
    const before = frame === undefined ? undefined : this.read(frame);
    const changed = [...looks.keys()].filter((i) => !looks[i].isBlank && looks[i] !== before?.[i]);
    const own = changed.filter((i) => players.some((player) => this.scene.pieces?.[player].includes(looks[i].piece)));
    const isAimed = (i) => action !== undefined && this.actionAt(looks[i], i) === action;
    const aimed = own.find(isAimed) ?? changed.find(isAimed);
    return aimed !== undefined ? [aimed] : before ? own : [];
  }

  draw({ frame, action, options, last, from }) {
    const [looks, before] = [this.read(frame), from && this.read(from.frame)];
    const squares = looks.map((look, index) => this.cell(index, "square", look.isBlank || look.piece ? look.colour : ""));
    const [figures, marks] = [[], []];
    for (const [own, index] of this.places(looks)) {
      const option = options.get(own);
      if (option && option.value !== null && looks[index].isBlank) {
        squares[index] = this.cell(index, "square option");
        squares[index].textContent = option.brief;
        squares[index].style.setProperty("--size", Math.min(0.26, 1.3 / option.brief.length));
        squares[index].style.setProperty("--worth", option.worth);
      }
      if (own === action) marks.push(this.cell(index, "chosen"));
    }
    if (last) marks.push(...this.playedAt(looks, last).map((index) => this.cell(index, "last")));
    const direction = from && this.scene.directions[from.action];
    const arrivals = from ? this.arrivals(before, looks, direction) : new Map();
    const time = from && from.duration / (direction ? 2 : 1);
    looks.forEach((look, index) => {
      if (look.isBlank) return;
      const [figure, sources] = [this.figure(index, look), arrivals.get(index)];
      if (sources?.length === 1) {
        this.slide(figure, sources[0], index, time);
      } else if (sources) {
        for (const source of sources) {
          const half = this.figure(index, before[source], before[source].piece ? "merging piece" : "merging");
          this.slide(half, source, index, time).onfinish = () => half.remove();
          figures.push(half);
        }
        const timing = { delay: time, duration: time, fill: "backwards" };
        figure.animate({ scale: sources.length ? [0.9, 1.12, 1] : [0.2, 1] }, timing);
        figure.animate({ opacity: [0, 1] }, { ...timing, duration: 1 });
      }
      figures.push(figure);
    });
    this.grid.replaceChildren(...this.labels, ...squares, ...figures, ...marks);
    this.caption.textContent = frame.slice(looks.length);
  }
}

class TextBoard {
  root = element("pre");

  draw({ frame }) {
    this.root.textContent = frame;
  }
}

const boardFor = (scene) => (scene.kind === "cells" ? new CellBoard(scene) : new TextBoard());
