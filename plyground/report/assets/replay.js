// Plays the replays that are packed into this page. Only one frame is ever in the document.

const byId = (id) => document.getElementById(id);
// Making a format takes far longer than using one.
const spell = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 }).format;
const WITH_DECIMALS = [0, 1, 2, 3, 4, 5, 6].map(
  (n) => new Intl.NumberFormat("en", { minimumFractionDigits: n, maximumFractionDigits: n }).format,
);
const LONGEST_SLIDE = 240;
const SHORTEST_SLIDE = 50;
const prefersStill = matchMedia("(prefers-reduced-motion: reduce)").matches;

let replay, board, position, request;

async function unpack(index) {
  const packed = document.querySelectorAll(".replay-data")[index].textContent;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

async function load() {
  const index = byId("game").selectedIndex;
  const unpacked = await unpack(index);
  if (index !== byId("game").selectedIndex) return;
  pause();
  replay = unpacked;
  board = boardFor(replay.scene);
  byId("board").replaceChildren(board.root);
  byId("scrubber").max = replay.actions.length;
  const last = replay.first_move + replay.actions.length;
  byId("about").textContent =
    replay.actions.length < replay.moves
      ? `Moves ${spell(replay.first_move)} to ${spell(last)} of ${spell(replay.moves)}.`
      : `${spell(replay.moves)} moves. ${outcome()}.`;
  byId("score-name").textContent = replay.seat === null ? "Score" : "Playing as";
  position = undefined;
  show(0);
  byId("replay").dataset.loaded = index;
}

function outcome() {
  const score = replay.scores.at(-1);
  if (!replay.finished) return "Cut short";
  if (replay.seat === null) return `Final score ${spell(score)}`;
  return score ? `Player ${score > 0 ? replay.seat : 1 - replay.seat} wins` : "A draw";
}

function optionsAt(index) {
  const values = replay.values[index] ?? [];
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const worth = (value) => (value === null ? 0 : high > low ? (value - low) / (high - low) : 1);
  const entry = (value, i) => [replay.options[index][i], { value, worth: worth(value) }];
  return new Map(values.map(entry));
}

function showValues(options, chosen) {
  // Four directions keep their rows, so that the eye can follow them. Others go chosen first, then best.
  const rank = (action) => (action === chosen ? 2 : options.get(action).worth);
  const ranked = [...options.keys()].sort((a, b) => rank(b) - rank(a));
  const names = replay.scene.directions.length && replay.scene.directions;
  const actions = names && replay.values.some((own) => own.length) ? [0, 1, 2, 3] : ranked;
  const largest = Math.max(0, ...[...options.values()].map(({ value }) => Math.abs(value)));
  const isWhole = [...options.values()].every(({ value }) => Number.isInteger(value ?? 0));
  const digits = isWhole ? 0 : Math.max(0, Math.min(6, 4 - Math.floor(Math.log10(largest))));
  const rows = actions.map((action) => {
    const option = options.get(action);
    const row = element("div", action === chosen ? "chosen" : option ? "" : "illegal");
    const bar = element("i");
    bar.style.width = option ? `${6 + 94 * option.worth}%` : 0;
    const value = option && option.value !== null ? WITH_DECIMALS[digits](option.value) : "–";
    const name = element("span", "", names ? names[action] : replay.action_names[action]);
    row.append(name, bar, element("data", "", value));
    return row;
  });
  byId("values").replaceChildren(...rows);
}

function show(wanted, duration = LONGEST_SLIDE) {
  if (!replay) return;
  const index = Math.max(0, Math.min(replay.actions.length, wanted));
  if (index === position) return;
  const slides = index === position + 1 && duration >= SHORTEST_SLIDE && !prefersStill;
  const from = slides && { frame: replay.frames[position], action: replay.actions[position], duration };
  const [action, options] = [replay.actions[index], optionsAt(index)];
  position = index;
  board.draw({ frame: replay.frames[index], action, options, from });
  showValues(options, action);
  byId("scrubber").value = index;
  byId("score").textContent =
    replay.seat === null ? spell(replay.scores[index]) : `Player ${replay.seat}`;
  byId("move").textContent = spell(replay.first_move + index);
  const ending = replay.finished ? `Game over. ${outcome()}` : "The replay stops here";
  byId("next").textContent = action === undefined ? ending : `Next: ${replay.action_names[action]}`;
}

function pause() {
  cancelAnimationFrame(request);
  request = undefined;
  byId("play").textContent = "Play";
}

function toggle() {
  if (request || !replay) return pause();
  if (position === replay.actions.length) show(0);
  byId("play").textContent = "Pause";
  let [owed, before] = [1, undefined];
  request = requestAnimationFrame(function tick(now) {
    const speed = Number(byId("speed").value);
    owed += (Math.min(now - (before ?? now), 250) * speed) / 1000; // A hidden tab owes nothing.
    before = now;
    show(position + Math.floor(owed), Math.min(LONGEST_SLIDE, 900 / speed));
    owed %= 1;
    if (position === replay.actions.length) pause();
    else request = requestAnimationFrame(tick);
  });
}

function jump(index) {
  pause();
  show(index);
}

function changeSpeed(step) {
  const speed = byId("speed");
  speed.selectedIndex = Math.max(0, Math.min(speed.length - 1, speed.selectedIndex + step));
}

const KEYS = {
  ArrowRight: (event) => jump(position + (event.shiftKey ? 100 : 1)),
  ArrowLeft: (event) => jump(position - (event.shiftKey ? 100 : 1)),
  Home: () => jump(0),
  End: () => jump(Infinity),
  " ": toggle,
  "+": () => changeSpeed(1),
  "=": () => changeSpeed(1),
  "-": () => changeSpeed(-1),
};

// In a report, keys scroll the page as usual until the reader clicks on the replay.
const listener = document.querySelector("main.narrow") ? document : byId("replay");
listener.addEventListener("keydown", (event) => {
  const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
  if (!KEYS[event.key] || isBrowsers) return;
  event.preventDefault();
  KEYS[event.key](event);
});
byId("first").onclick = KEYS.Home;
byId("last").onclick = KEYS.End;
byId("back").onclick = KEYS.ArrowLeft;
byId("forward").onclick = KEYS.ArrowRight;
byId("play").onclick = toggle;
byId("scrubber").oninput = (event) => jump(Number(event.target.value));
byId("game").onchange = load;
load();
