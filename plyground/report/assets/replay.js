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
  if (index !== byId("game").selectedIndex) return load();
  pause();
  replay = unpacked;
  board = boardFor(replay.scene);
  byId("board").replaceChildren(board.root);
  byId("scrubber").max = replay.actions.length;
  describe();
  history.replaceState({ game: index }, "");
  position = undefined;
  show(0);
  byId("replay").dataset.loaded = index;
}

// What holds for the whole replay.
function describe() {
  const { first_move: first, moves, seat } = replay;
  const last = first + replay.actions.length;
  // A replay that stops early knows how long its game was only if that was played on unseen.
  const total = moves > last || replay.finished ? ` of ${spell(moves)}` : "";
  const span = first || moves > last ? `Moves ${spell(first)} to ${spell(last)}${total}` : `${spell(moves)} moves`;
  const opening = replay.opening ? `The opening, to move ${replay.opening}, was random.` : "";
  byId("about").textContent = `${span}. ${ending()}. ${opening} ${replay.note}`;
  byId("title").replaceChildren(element("b", "", replay.policy), `: ${replay.title}, seed ${replay.seed}`);
  byId("score-name").textContent = seat === null ? "Score" : "To move";
  const name = (player) => (player === seat ? replay.policy : replay.opponent || "its opponent");
  const players = seat === null ? [] : [0, 1].map((n) => element("li", "", `Player ${n}: ${name(n)}`));
  byId("players").replaceChildren(...players);
  byId("valued").hidden = !replay.values.some((own) => own.length);
  byId("units").textContent = `In ${replay.units || "the policy's own units"}. Bars run from the worst to the best.`;
}

function ending() {
  const score = replay.scores.at(-1);
  if (!replay.finished) return replay.ending || "The replay stops before the game's end";
  const winner = score ? `Player ${score > 0 ? replay.seat : 1 - replay.seat} wins` : "A draw";
  const outcome = replay.seat === null ? `Final score ${spell(score)}` : winner;
  return `${replay.ending || "Game over"}. ${outcome}`;
}

function showTurn(index) {
  const [action, mover, reply] = [replay.actions[index], replay.movers[index], replay.replies[index]];
  const turn = mover === undefined ? "–" : `Player ${mover}`;
  byId("score").textContent = replay.seat === null ? spell(replay.scores[index]) : turn;
  [...byId("players").children].forEach((item, n) => item.classList.toggle("moving", n === mover));
  byId("move").textContent = spell(replay.first_move + index);
  byId("reply").hidden = !replay.replies.some(Boolean);
  byId("reply").textContent = reply ? `Player ${1 - replay.seat} played ${reply}` : "";
  const lead = replay.first_move + index < replay.opening ? "Random opening" : "Next";
  byId("next").textContent = action === undefined ? ending() : `${lead}: ${replay.action_names[action]}`;
}

function optionsAt(index) {
  const values = replay.values[index] ?? [];
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const worth = (value) => (value === null ? 0 : high > low ? (value - low) / (high - low) : 1);
  const visits = replay.visits[index] ?? [];
  const entry = (value, i) => [replay.options[index][i], { value, worth: worth(value), visits: visits[i] }];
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
  const hasVisits = replay.visits.length > 0;
  const rows = actions.map((action) => {
    const option = options.get(action);
    const row = element("div", action === chosen ? "chosen" : option ? "" : "illegal");
    const bar = element("i");
    bar.style.width = option ? `${6 + 94 * option.worth}%` : 0;
    const value = option && option.value !== null ? WITH_DECIMALS[digits](option.value) : "–";
    const name = element("span", "", names ? names[action] : replay.action_names[action]);
    row.append(name, bar, element("data", "", value));
    if (hasVisits) row.append(element("span", "visits", option?.visits === undefined ? "–" : spell(option.visits)));
    return row;
  });
  const head = element("div", "head");
  head.append(...["action", "", "value", ...(hasVisits ? ["visits"] : [])].map((text) => element("span", "", text)));
  byId("values").classList.toggle("visited", hasVisits);
  byId("values").replaceChildren(head, ...rows);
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
  showTurn(index);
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
  const isControls = event.target.matches(event.key === " " ? "select, button" : "select");
  if (!KEYS[event.key] || isBrowsers || isControls) return;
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
// After Back or a reload, show the game that was chosen.
if (history.state?.game < byId("game").length) byId("game").selectedIndex = history.state.game;
load();
