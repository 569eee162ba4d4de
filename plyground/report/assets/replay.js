// Plays the replays that are packed into this page. Only one frame is ever in the document.

const byId = (id) => document.getElementById(id);
// Making a format takes far longer than using one.
const format = (options) => new Intl.NumberFormat("en", { signDisplay: "negative", ...options }).format;
const spell = format({ maximumFractionDigits: 6 });
const compact = format({ notation: "compact", maximumSignificantDigits: 2 });
const WITH_DECIMALS = [0, 1, 2, 3, 4, 5, 6].map((n) => format({ minimumFractionDigits: n, maximumFractionDigits: n }));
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
  const whose = seat === null ? "" : showsEveryPlayer() ? " by all players" : " by the policy";
  const opening = replay.opening ? `The opening, to move ${replay.opening}, was random.` : "";
  const view = replay.is_private ? `Positions are shown as ${seat === null ? "the player" : `player ${seat}`} sees them.` : "";
  const hasRings = players().length > 2 && !showsEveryPlayer() && replay.scene.kind === "cells";
  const rings = hasRings ? "Rings mark the other players' latest pieces." : "";
  byId("about").replaceChildren(...unbroken(`${span}${whose}. ${ending()}. ${opening} ${view} ${rings} ${replay.note}`));
  const policy = element("b");
  policy.append(...unbroken(replay.policy));
  byId("title").replaceChildren(policy, ...unbroken(`: ${replay.title}, seed ${replay.seed}`));
  byId("score-name").textContent = seat === null ? "Score" : "To move";
  byId("move-name").textContent = `Moves${whose}`;
  byId("players").replaceChildren(...players().map(keyFor));
  byId("units").textContent = `In ${replay.units || "the policy's own units"}. Bars run from the worst to the best.`;
}

function players() {
  const most = replay.movers.reduce((a, b) => Math.max(a, b), Math.max(1, replay.seat));
  return replay.seat === null ? [] : [...Array(replay.players || (replay.scene.pieces?.length ?? most + 1)).keys()];
}

// A tournament's replay has a frame for each move. Another has one for each of the policy's.
const showsEveryPlayer = () => !replay.replies.length;
const nameOf = (player) => replay.names[player] ?? (player === replay.seat ? replay.policy : replay.opponent || "its opponent");
const listed = (items) => new Intl.ListFormat("en-GB").format(items.map(String));
const pointsText = (points) => `${spell(points)} point${Math.abs(points) === 1 ? "" : "s"}`;

// Every player's points at a frame, unless they say no more than who has won.
function pointsAt(index) {
  if (replay.points.length) return replay.points.length === replay.frames.length ? replay.points[index] : [];
  if (players().length !== 2 || replay.scores.every((score) => [-1, 0, 1].includes(score))) return [];
  return players().map((player) => (player === replay.seat ? 1 : -1) * replay.scores[index]);
}

// Text that may wrap anywhere but inside a number.
function unbroken(text) {
  const parts = text.split(/(-?\d(?:[._]?\d){0,13}(?:e[-+]?\d{1,3})?)/i);
  return parts.map((part, n) => (n % 2 ? element("span", "number", part) : part));
}

function discsOf(player) {
  return (replay.scene.pieces?.[player] ?? []).map((colour) => {
    const [, text = "", , ink = ""] = replay.scene.palette?.find((look) => look[2] === colour) ?? [];
    const disc = element("i", "disc", players().length > 2 ? text.slice(0, 1) : "");
    Object.assign(disc.style, { backgroundColor: colour, color: ink });
    return disc;
  });
}

function keyFor(player) {
  const item = element("li");
  const other = players().length === 2 ? " (its opponent)" : "";
  const role = showsEveryPlayer() ? "" : player === replay.seat ? " (the policy)" : other;
  const name = element("span");
  name.append(...discsOf(player), `Player ${player}${role}: `, ...unbroken(nameOf(player)));
  item.append(name, element("data"));
  return item;
}

function ending() {
  const score = replay.scores.at(-1);
  if (!replay.finished) return replay.ending || "The replay stops before the game's end";
  const start = replay.ending || "Game over";
  const byScore = players().length !== 2 ? [] : score ? [score > 0 ? replay.seat : 1 - replay.seat] : [0, 1];
  const winners = replay.winners.length ? replay.winners : byScore;
  if (!winners.length) return `${start}. Final score ${spell(score)}`;
  if (winners.length === players().length) return `${start}. ${score ? `Every player has ${pointsText(score)}` : "A draw"}`;
  if (winners.length > 1) return `${start}. Players ${listed(winners)} share the win`;
  return `${start}. ${nameOf(winners[0])} wins, as player ${winners[0]}`;
}

// A bare "3" would name nothing on a board whose actions are its columns or rows.
function spoken(name) {
  const kind = { columns: "column", rows: "row" }[replay.scene.clicks];
  return kind && /^\w{1,2}$/.test(name) ? `${kind} ${name}` : name;
}

// The move before this frame, in a game of several players.
function lastMove(index) {
  if (replay.seat === null || (showsEveryPlayer() && !index)) return undefined;
  const frame = replay.frames[index - 1];
  if (showsEveryPlayer()) {
    const action = replay.actions[index - 1];
    return { frame, action, players: [replay.movers[index - 1]], name: replay.action_names[action] };
  }
  const name = replay.replies[index];
  const action = name ? Number(Object.keys(replay.action_names).find((key) => replay.action_names[key] === name)) : undefined;
  return { frame, action, players: players().filter((player) => player !== replay.seat), name };
}

function showTurn(index, last) {
  const [action, mover] = [replay.actions[index], replay.movers[index]];
  const turn = mover === undefined ? ["–"] : [...discsOf(mover), `Player ${mover}`];
  byId("score").replaceChildren(...(replay.seat === null ? [spell(replay.scores[index])] : turn));
  const points = pointsAt(index);
  [...byId("players").children].forEach((item, n) => {
    item.classList.toggle("moving", n === mover);
    item.lastChild.textContent = points.some(Boolean) ? pointsText(points[n]) : "";
  });
  byId("move").textContent = spell(replay.first_move + index);
  byId("reply").hidden = replay.seat === null || !(showsEveryPlayer() || replay.replies.some(Boolean));
  const played = last?.name ? [...discsOf(last.players[0]), `Player ${last.players[0]} played ${spoken(last.name)}`] : [];
  byId("reply").replaceChildren(...played);
  const lead = replay.first_move + index < replay.opening ? "Random opening" : "Next";
  const next = action === undefined ? unbroken(ending()) : [`${lead}: ${spoken(replay.action_names[action])}`];
  byId("next").replaceChildren(...next);
}

// How many decimals give the largest of these values so many significant digits.
function decimalsFor(values, digits) {
  const largest = Math.max(0, ...values.map(Math.abs));
  if (values.every(Number.isInteger)) return 0;
  return Math.max(0, Math.min(6, digits - 1 - Math.floor(Math.log10(largest))));
}

function optionsAt(index) {
  // What is left of a sum that should be 0 is no difference between two actions.
  const values = (replay.values[index] ?? []).map((value) => (value !== null && Math.abs(value) < 1e-12 ? 0 : value));
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const worth = (value) => (value === null ? 0 : high > low ? (value - low) / (high - low) : 1);
  const visits = replay.visits[index] ?? [];
  const [fine, coarse] = [WITH_DECIMALS[decimalsFor(known, 5)], WITH_DECIMALS[decimalsFor(known, 2)]];
  const entry = (value, i) => {
    const brief = Math.abs(value) < 1000 ? coarse(value) : compact(value);
    return [replay.options[index][i], { value, text: fine(value), brief, worth: worth(value), visits: visits[i] }];
  };
  return new Map(values.map(entry));
}

function showValues(options, chosen) {
  // Four directions keep their rows, so that the eye can follow them. Others go chosen first, then best.
  const rank = (action) => (action === chosen ? 2 : options.get(action).worth);
  const ranked = [...options.keys()].sort((a, b) => rank(b) - rank(a));
  const names = replay.scene.directions.length && replay.scene.directions;
  const actions = names && replay.values.some((own) => own.length) ? [0, 1, 2, 3] : ranked;
  byId("valued").hidden = !actions.length;
  const hasVisits = replay.visits.length > 0;
  const rows = actions.map((action) => {
    const option = options.get(action);
    const row = element("div", action === chosen ? "chosen" : option ? "" : "illegal");
    const bar = element("i");
    bar.style.width = option ? `${6 + 94 * option.worth}%` : 0;
    const value = option && option.value !== null ? option.text : "–";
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
  const [action, options, last] = [replay.actions[index], optionsAt(index), lastMove(index)];
  position = index;
  board.draw({ frame: replay.frames[index], action, options, last, from });
  showValues(options, action);
  byId("scrubber").value = index;
  showTurn(index, last);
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
