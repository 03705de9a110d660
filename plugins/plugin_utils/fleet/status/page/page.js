
const { time, clusters, stages, failing } = JSON.parse(byId("report").textContent);

const ROWS_AT_ONCE = 250;
const MOST_TILES = 600;
const MOST_PROBLEMS = 200;
const HOUR = 3600e3;
const STALE = 2 * HOUR;
const SILENT = 48 * HOUR; // twice the usual time between resyncs
const SOON = 30 * 24 * HOUR;
// Each state has a sign as well as a colour. The most pressing come first.
const LOOKS = {
  failed: ["bad", "×"],
  "backing-off": ["bad", "×"],
  unhealthy: ["bad", "!"],
  broken: ["bad", "B"],
  unreachable: ["dark", "U"],
  missing: ["warn", "?"],
  stopped: ["warn", "S"],
  blocked: ["warn", "‖"],
  busy: ["changed", "▸"],
  soaking: ["changed", "~"],
  queued: ["changed", "…"],
  succeeded: ["good", "✓"],
  "up-to-date": ["good", ""],
  waiting: ["calm", "w"],
  held: ["open", ""],
  skipped: ["idle", "–"],
  decommissioned: ["idle", "/"],
};
const STAGE_LOOKS = { passed: "good", rolling: "changed", stopped: "bad", held: "open" };
const ORDER = Object.keys(LOOKS);
const now = Date.parse(time);

const looks = (state) => LOOKS[state] ?? ["idle", "?"];
const badge = (state) => make("span", `badge ${looks(state)[0]}`, state);
const quiet = (text) => text && make("span", "quiet", text);
const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
const utc = (moment) => moment && `${new Date(moment).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const short = (version) => version && (version.commit || version.channel || "").slice(0, 7);
const running = (cluster) => cluster.knowledge.kubernetes.join(", ");
const expiry = (cluster) => Date.parse(cluster.knowledge.certificate_expiry) || Infinity;
const isGone = (cluster) => cluster.state === "decommissioned";
const expiresSoon = (cluster) => !isGone(cluster) && expiry(cluster) - now < SOON;
const isFailing = (cluster) => failing.includes(cluster.state) || cluster.state === "missing";
// A cluster that is blocked or held can be dark as well.
const isAiling = (cluster) => !isGone(cluster) && ["unhealthy", "unreachable", "degraded"].includes(cluster.knowledge.health);
// Its state tells of neither if it is blocked, or if the last pass has skipped it.
const hasProblems = (cluster) => !isGone(cluster) && cluster.status.problems.length > 0;
const isSilent = (cluster) => !isGone(cluster) && now - Date.parse(cluster.knowledge.contact_at) > SILENT;
const needsAttention = (cluster) => [isFailing, isAiling, hasProblems, expiresSoon, isSilent].some((test) => test(cluster));
const isFlagged = (cluster) => needsAttention(cluster) && !isFailing(cluster);
const labelsOf = (cluster) => Object.entries(cluster.labels).map((pair) => pair.join("="));
const compare = (one, other) => (one > other) - (one < other);
const urgency = (cluster) => ORDER.indexOf(cluster.state) + (needsAttention(cluster) ? 0 : ORDER.length);
const byUrgency = [...clusters].sort((one, other) => urgency(one) - urgency(other));

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Counted from the pass, so that the page says the same whenever it is opened.
function relative(moment, from = now) {
  if (!moment) return "";
  const ahead = Date.parse(moment) - from;
  const [unit, size] = [["d", 24 * HOUR], ["h", HOUR], ["m", 60e3]].find((each) => Math.abs(ahead) >= each[1]) ?? [];
  const span = unit ? `${Math.floor(Math.abs(ahead) / size)}${unit}` : "<1m";
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

function certificates(cluster) {
  const when = relative(cluster.knowledge.certificate_expiry);
  return when && `${expiry(cluster) <= now ? "expired" : "expire"} ${when}`;
}

const alarming = (isAlarming, text) => text && make("span", isAlarming ? "alarming" : "", text);
const pairs = (facts) => facts.filter(([, value]) => value).map(([name, value]) => [make("dt", "", name), make("dd", "", value)]);

function showHeader() {
  const troubled = clusters.filter(needsAttention).length;
  const skipped = clusters.filter((cluster) => cluster.state === "skipped").length;
  const stopped = stages.filter((stage) => stage.state === "stopped").map((stage) => stage.environment);
  const verdicts = [
    stopped.length && ["bad", `× rollout stopped${stopped[0] ? ` in ${[...new Set(stopped)].join(", ")}` : ""}`],
    !stopped.length && stages.some((stage) => stage.state !== "passed") && ["changed", "▸ rolling out"],
    troubled ? ["warn", `! ${troubled} need${troubled === 1 ? "s" : ""} attention`] : clusters.length && ["good", "✓ no trouble"],
    skipped && ["idle", `${skipped} skipped by the last pass`],
  ].filter(Boolean);
  byId("title").append(counted(clusters.length, "cluster"), ...verdicts.map(([look, text]) => make("span", `badge ${look}`, text)));
  document.title = `Slipway fleet: ${verdicts.map(([, text]) => text).join(", ") || "no clusters"}`;
  if (Date.now() - now > STALE) {
    byId("notice").hidden = false;
    byId("notice").append(`The last pass ended ${relative(time, Date.now())}. All ages on this page count from then.`);
  }
  const live = clusters.filter((cluster) => !isGone(cluster));
  const tally = (keyOf) => [...grouped(live, keyOf)].sort((one, other) => other[1].length - one[1].length)
    .slice(0, 5).map(([key, own]) => `${key || "unknown"}\u00a0(${own.length})`).join(" · ");
  const first = live.reduce((one, other) => (expiry(other) < expiry(one) ? other : one), live[0]);
  const facts = [
    ["Last pass", utc(time)],
    ["Health", tally((cluster) => cluster.knowledge.health)],
    ["Kubernetes", tally(running)],
    ["First certificates", first && certificates(first) && alarming(expiresSoon(first), `${certificates(first)} on ${first.id}`)],
  ];
  byId("facts").append(...pairs(facts).map((pair) => make("div", "", ...pair)));
}

function tile(cluster) {
  const [look, sign] = looks(cluster.state);
  const element = button(`tile ${look}`, () => choose(cluster), sign);
  element.title = `${cluster.id}${cluster.alias ? ` (${cluster.alias})` : ""}: ${cluster.state}`;
  element.setAttribute("aria-label", element.title);
  element.classList.toggle("flagged", isFlagged(cluster));
  element.tabIndex = -1; // the list has them all, and reads better
  element.dataset.id = cluster.id;
  return element;
}

function stageRow(environment, stage, members) {
  const head = make("div", "", make("h3", "", environment || "No environment", stage && make("span", `badge ${STAGE_LOOKS[stage.state]}`, stage.state)));
  if (stage) {
    const done = make("span", "good");
    done.style.width = `${(100 * stage.passed) / (stage.clusters || 1)}%`;
    const failures = stage.failures > 0 && make("p", "quiet alarming", `${stage.failures} failed; it stops at ${stage.budget}`);
    head.append(make("div", "meter", done), make("p", "quiet", `${stage.passed} of ${stage.clusters} passed`), failures || "");
  }
  const sorted = [...members].sort((one, other) => urgency(one) - urgency(other));
  const more = members.length > MOST_TILES && quiet(`and ${members.length - MOST_TILES} more`);
  const tally = [...grouped(sorted, (cluster) => cluster.state)].map(([state, own]) =>
    button("", () => filterBy(`${environment} ${state}`), make("i", looks(state)[0], looks(state)[1]), `${own.length} ${state}`));
  const flagged = members.filter(isFlagged).length;
  if (flagged) tally.push(button("", () => filterBy(environment, true), make("i", "flagged"), `${flagged} of these with a warning`));
  const why = [stage?.reason, stage?.released && `Released ${stage.released}`].filter(Boolean);
  const body = make("div", "", ...why.map((text) => make("p", "why", text[0].toUpperCase() + text.slice(1))),
    make("div", "tiles", ...sorted.slice(0, MOST_TILES).map(tile), more), make("div", "tally", ...tally));
  return make("div", "stage", head, body);
}

function showStages() {
  // The stages of an operation have no channel, and span them all.
  const isOperation = stages.some((stage) => !stage.channel);
  const channels = grouped(clusters, (cluster) => (isOperation ? "" : cluster.channel));
  const staged = grouped(stages, (stage) => stage.channel);
  for (const name of new Set([...staged.keys(), ...channels.keys()])) {
    const own = new Map((staged.get(name) ?? []).map((stage) => [stage.environment, stage]));
    const members = grouped(channels.get(name) ?? [], (cluster) => cluster.environment);
    const [first] = own.values();
    const version = first && name && [`version ${(first.commit || first.version).slice(0, 7)}`, first.kubernetes && `Kubernetes ${first.kubernetes}`];
    const title = isOperation ? `Operation ${first.version}` : name ? `Channel ${name}` : "Without a channel";
    const rows = [...new Set([...own.keys(), ...members.keys()])].map((each) => stageRow(each, own.get(each), members.get(each) ?? []));
    byId("channels").append(make("section", "card", make("h2", "", title, version && quiet(version.filter(Boolean).join(" · "))), ...rows));
  }
}

function troubleOf(cluster) {
  if (isFailing(cluster)) return [cluster.state, cluster.reason];
  if (isAiling(cluster)) return [cluster.knowledge.health, cluster.knowledge.cause];
  if (hasProblems(cluster)) return ["problem", cluster.status.problems.at(-1).title];
  if (expiresSoon(cluster)) return ["certificates", `They ${certificates(cluster)}.`];
  return ["no contact", `The last was ${relative(cluster.knowledge.contact_at)}.`];
}

function showProblems() {
  const groups = [...grouped(byUrgency.filter(needsAttention), (cluster) => JSON.stringify(troubleOf(cluster))).values()];
  const rows = groups.slice(0, MOST_PROBLEMS).map(([first, ...others]) => {
    const [kind, cause] = troubleOf(first);
    const mark = kind in LOOKS ? badge(kind) : make("span", "badge warn", kind);
    const names = make("b", "", first.id, others.length > 0 && ` and ${others.length} more`);
    return make("li", "", button("row", () => choose(first, others), mark, names, make("span", "", cause)));
  });
  if (groups.length > MOST_PROBLEMS) rows.push(make("li", "quiet", `The list below has ${groups.length - MOST_PROBLEMS} more.`));
  byId("problems").hidden = !rows.length;
  byId("problems").querySelector("ul").append(...rows);
}

// The title of each column, its cell, and what it is sorted by.
const COLUMNS = [
  ["Cluster", (each) => [button("", () => choose(each), make("b", "", each.id), quiet(each.alias))], (each) => each.id],
  ["State", (each) => [badge(each.state)], urgency],
  ["Environment", (each) => [each.environment], (each) => each.environment],
  ["Health", (each) => [alarming(isAiling(each), each.knowledge.health), quiet(relative(each.knowledge.checked_at))], (each) => !isAiling(each)],
  ["Kubernetes", (each) => [running(each)], running],
  ["Contact", (each) => [alarming(isSilent(each), relative(each.knowledge.contact_at))], (each) => Date.parse(each.knowledge.contact_at) || 0],
  ["Certificates", (each) => [alarming(expiresSoon(each), certificates(each))], expiry],
];
let sortedBy = COLUMNS[1];
let mostRows = ROWS_AT_ONCE;

function showList() {
  const wanted = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (cluster) => {
    const whole = [cluster.state, cluster.environment, cluster.channel, cluster.account, cluster.knowledge.health, ...labelsOf(cluster)];
    const text = `${cluster.id} ${cluster.alias} ${running(cluster)}`.toLowerCase();
    return wanted.every((word) => text.includes(word) || whole.some((each) => each.toLowerCase().startsWith(word)));
  };
  const found = byUrgency.filter((cluster) => (!byId("troubled").checked || needsAttention(cluster)) && matches(cluster));
  found.sort((one, other) => compare(sortedBy[2](one), sortedBy[2](other)));
  const rows = found.slice(0, mostRows).map((cluster) => make("tr", "", ...COLUMNS.map(([, cell]) => make("td", "", ...cell(cluster)))));
  byId("sites").querySelector("tbody").replaceChildren(...rows);
  byId("sites").querySelectorAll("th").forEach((head, place) =>
    (COLUMNS[place] === sortedBy ? head.setAttribute("aria-sort", "ascending") : head.removeAttribute("aria-sort")));
  byId("shown").textContent = `${rows.length} of ${counted(clusters.length, "cluster")}`;
  byId("more").hidden = found.length <= mostRows;
}

function filterBy(text, onlyTroubled = false) {
  byId("filter").value = text.trim();
  byId("troubled").checked = onlyTroubled;
  showList();
  byId("list").scrollIntoView({ block: "nearest" });
}

function choose(cluster, alike = []) {
  showDetails(cluster, alike);
  byId("details").classList.add("chosen");
}

function showDetails(cluster, alike = []) {
  const { knowledge, status } = cluster;
  const dated = (text, moment) => text && make("span", "", text, quiet(moment && ` as of ${relative(moment)}`));
  const facts = [
    ["Alias", cluster.alias],
    ["Environment", cluster.environment],
    ["Health", dated(knowledge.health, knowledge.checked_at)],
    ["Kubernetes", dated(running(cluster), knowledge.seen_at)],
    ["Certificates", dated(certificates(cluster), knowledge.seen_at)],
    ["Last contact", relative(knowledge.contact_at) || "never"],
    ["Last good run", relative(status.succeeded_at)],
    ["Channel", cluster.channel && `${cluster.channel} ${short(status.current_version) ?? ""}`],
    ["Window", cluster.window],
    ["Opens", Date.parse(cluster.window_opens) > now && `${relative(cluster.window_opens)}, ${utc(cluster.window_opens)}`],
    ["Account", cluster.account],
    ["Provider", cluster.provider],
    ["Labels", labelsOf(cluster).join(", ")],
  ];
  const isNew = (text) => text && !cluster.reason.includes(text);
  const section = (title, texts) => (texts.length ? [make("h3", "", title), ...texts.map((text) => make("pre", "", text))] : []);
  const link = make("a", "", "The last run");
  link.href = `./${status.report.split("/").map(encodeURIComponent).join("/")}`;
  byId("details").replaceChildren(...[
    make("h2", "", cluster.id, badge(cluster.state), button("plain close", () => byId("details").classList.remove("chosen"), "Close")),
    cluster.reason && make("pre", "", cluster.reason),
    make("dl", "", ...pairs(facts).flat()),
    status.report && link,
    ...section("Health", [knowledge.cause].filter(isNew)),
    ...section("Problems", status.problems.filter((each) => isNew(each.title)).reverse()
      .map((each) => `${each.title}\n(${counted(each.count, "time")}, last ${relative(each.last_at)})`)),
    alike.length && make("h3", "", "With the same trouble"),
    ...alike.slice(0, ROWS_AT_ONCE).map((each) => button("row", () => choose(each), make("b", "", each.id), quiet(each.alias))),
  ].filter(Boolean));
  for (const element of document.querySelectorAll(".tile")) {
    if (element.dataset.id === cluster.id) element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
}

showHeader();
showStages();
showProblems();
byId("sites").querySelector("thead tr").append(...COLUMNS.map((column) =>
  make("th", "", button("", () => { sortedBy = column; showList(); }, column[0]))));
byId("filter").addEventListener("input", showList);
byId("troubled").addEventListener("change", showList);
byId("more").addEventListener("click", () => { mostRows += ROWS_AT_ONCE; showList(); });
showList();
if (clusters.length) showDetails(byUrgency[0]);
