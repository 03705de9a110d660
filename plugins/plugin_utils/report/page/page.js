"use strict";

const { run, phases, hosts, critical_path: path } = JSON.parse(byId("report").textContent);

const LANES_AT_ONCE = 250;
const MOST_PROBLEMS = 200;
const PATH_AT_FIRST = 12;
// Each outcome has a sign as well as a colour.
const LOOKS = {
  succeeded: ["calm", ""],
  skipped: ["open", ""],
  failed: ["bad", "×"],
  timed_out: ["bad", "T"],
  unreachable: ["bad", "U"],
  interrupted: ["bad", "I"],
  ignored: ["warn", "!"],
  rescued: ["warn", "R"],
  not_started: ["open", "–"],
  unfinished: ["open", "…"],
};

const hostsByName = new Map(hosts.map((host) => [host.name, host]));
const taskOf = (link) => hostsByName.get(link.host).tasks[link.index];
const critical = new Set(path.tasks.map(taskOf));

function duration(seconds) {
  if (seconds == null) return "";
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const pad = (number) => String(Math.floor(number)).padStart(2, "0");
  if (whole < 3600) return `${Math.floor(whole / 60)}m${pad(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${pad((whole % 3600) / 60)}m`;
}

const words = (name) => name.replace("_", " ");
const look = (entry) => LOOKS[entry.outcome][0];
const sign = (entry) => LOOKS[entry.outcome][1];
const badge = (entry) => make("span", `badge ${look(entry)}`, `${sign(entry)} ${words(entry.outcome)}`.trim());
const reason = (entry) => (entry.parent ? `${entry.reason} (${entry.parent})` : entry.reason);
const drawn = (entry) => entry.start != null && entry.outcome !== "skipped";
const troubled = (task) => drawn(task) && !["succeeded", "unfinished"].includes(task.outcome);
const percent = (seconds) => `${(100 * seconds) / Math.max(run.seconds, 0.001)}%`;
const known = (pairs) => Object.entries(pairs).filter(([, value]) => value != null && value !== "");
const terms = ([name, value]) => [make("dt", "", name), make("dd", "", String(value))];
const facts = (pairs) => make("dl", "", ...known(pairs).flatMap(terms));

function block(title, texts) {
  const present = [texts].flat().filter(Boolean);
  return present.length ? [make("h3", "", title), ...present.map((text) => make("pre", "", text))] : [];
}

function showDetails(title, ...parts) {
  const hadFocus = byId("details").contains(document.activeElement);
  byId("details").replaceChildren(make("h2", "", title), ...parts.flat().filter(Boolean));
  byId("details").scrollTop = 0;
  if (hadFocus) byId("details").querySelector("button")?.focus();
}

function timing(entry) {
  return {
    Started: entry.start == null ? null : `${duration(entry.start)} into the run`,
    Took: duration(entry.seconds),
    Deadline: duration(entry.limit),
    Reason: reason(entry),
  };
}

function hookBlock(hook) {
  const ending = hook.timed_out ? "timed out" : `exit status ${hook.rc}`;
  const title = [`${hook.type} ${hook.script}`, ending, duration(hook.seconds)].filter(Boolean).join(" · ");
  return block(title, hook.output || "(no output)");
}

function showTask(host, task) {
  showDetails(
    task.name,
    badge(task),
    facts({
      Host: host.name,
      "Ran on": task.delegate,
      Phase: task.phase,
      Action: task.action,
      Error: task.cause && task.cause !== task.outcome ? words(task.cause) : null,
      Changed: task.changed ? "yes" : null,
      Awaiting: task.awaiting,
      ...timing(task),
      "Exit status": task.rc,
    }),
    button("plain", () => showHost(host), "All tasks of this host"),
    block("Result", task.hidden && "Hidden by no_log."),
    block("Message", task.msg),
    block("Standard error", task.stderr),
    block("Ignored errors", task.ignored_errors),
    block("Why", task.reasons?.join("\n")),
    block("Changes", task.changes?.join("\n")),
    (task.hooks ?? []).flatMap(hookBlock),
  );
}

function row(entry, onClick) {
  const took = make("span", "quiet", duration(entry.seconds));
  return button("row", onClick, make("b", "", entry.name), took, badge(entry));
}

function showHost(host) {
  showDetails(host.name, facts(host.counts), host.tasks.map((task) => row(task, () => showTask(host, task))));
}

function showPhase(phase) {
  showDetails(phase.name, badge(phase), facts(timing(phase)), button("plain", showPhases, "All phases"));
}

function showPhases() {
  const rows = phases.filter((phase) => phase.outcome !== "skipped").map((phase) => row(phase, () => showPhase(phase)));
  showDetails("Phases", rows, make("h3", "", "Select a bar or a host for details. Arrow keys move in the timeline."));
}

function bar(entry, label, text, show) {
  const style = entry.changed && entry.outcome === "succeeded" ? "changed" : look(entry);
  const element = button(`bar ${style}`, () => {
    document.querySelector(".bar[aria-current]")?.removeAttribute("aria-current");
    element.setAttribute("aria-current", "true");
    show();
  }, text);
  element.title = element.ariaLabel = `${label}: ${words(entry.outcome)}, ${duration(entry.seconds)}`;
  element.classList.toggle("critical", critical.has(entry));
  element.style.left = percent(entry.start);
  element.style.width = percent(entry.seconds);
  return element;
}

function lane(label, children) {
  const track = make("div", "track");
  for (const child of children) track.append(child);
  return make("div", "lane", label, track);
}

function hostLane(host) {
  const unstarted = host.tasks.filter((task) => task.start == null).length;
  const marks = Object.entries({ "×": host.counts.fail, "!": host.counts.ignore, "–": unstarted });
  const tally = marks.filter(([, count]) => count).map((mark) => mark.join("")).join(" ");
  const label = button("host", () => showHost(host), make("span", "", host.name), make("small", "", tally));
  label.title = label.ariaLabel =
    `${host.name}: ${host.counts.fail} failed, ${host.counts.ignore} ignored, ${unstarted} not started`;
  const taskBar = (task) => bar(task, `${task.name} on ${host.name}`, sign(task), () => showTask(host, task));
  return lane(label, host.tasks.filter(drawn).map(taskBar));
}

// The timeline is one tab stop, however many bars it has.
function moveTabStop(target) {
  for (const element of byId("timeline").querySelectorAll("button:not([tabindex='-1'])")) element.tabIndex = -1;
  if (target) target.tabIndex = 0;
}

const resetTabStop = () => moveTabStop(byId("lanes").querySelector("button") ?? byId("scale").querySelector("button"));

function drawScale() {
  const zoom = 2 ** byId("zoom").value;
  const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
  const step = steps.find((seconds) => run.seconds / seconds <= 10 * zoom) ?? run.seconds / 10;
  const ticks = Array.from({ length: Math.ceil(run.seconds / step - 0.3) }, (_, index) => {
    const tick = make("span", "tick", duration(index * step));
    tick.style.left = percent(index * step);
    return tick;
  });
  const phaseBar = (phase) => bar(phase, `Phase ${phase.name}`, `${sign(phase)} ${phase.name}`, () => showPhase(phase));
  byId("chart").style.width = `${100 * zoom}%`;
  byId("chart").style.setProperty("--tick", percent(step));
  byId("scale").replaceChildren(
    lane(make("span", "host"), ticks),
    lane(button("host quiet", showPhases, "Phases"), phases.filter(drawn).map(phaseBar)),
  );
  resetTabStop();
}

function drawLanes(most = LANES_AT_ONCE) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matching = hosts.filter(
    (host) => host.name.toLowerCase().includes(wanted) && (!byId("troubled").checked || host.tasks.some(troubled)),
  );
  byId("lanes").replaceChildren(...matching.slice(0, most).map(hostLane));
  byId("timeline").classList.toggle("dense", matching.length > 24);
  byId("shown").textContent = `${Math.min(most, matching.length)} of ${hosts.length} hosts`;
  byId("more").hidden = matching.length <= most;
  byId("more").onclick = () => drawLanes(most + LANES_AT_ONCE);
  resetTabStop();
}

function neighbour(from, key) {
  const buttonsOf = (element) => [...(element?.querySelectorAll("button") ?? [])];
  const own = from.closest(".lane");
  const beside = buttonsOf(own);
  const index = beside.indexOf(from);
  const along = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: beside.length - 1 }[key];
  if (along !== undefined) return beside[along] ?? from;
  const across = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!across) return null;
  const lanes = [...byId("timeline").querySelectorAll(".lane")];
  const [label, ...bars] = buttonsOf(lanes[lanes.indexOf(own) + across]);
  const distance = (element) => Math.abs(element.offsetLeft - from.offsetLeft);
  return (index > 0 && bars.sort((a, b) => distance(a) - distance(b))[0]) || label || from;
}

function errorOf(task) {
  if (task.hidden) return "Hidden by no_log.";
  return (task.cause && task.msg) || task.ignored_errors?.[0] || (task.awaiting ? `Awaiting ${task.awaiting}` : "");
}

function drawProblems() {
  const groups = new Map();
  for (const host of hosts) {
    for (const task of host.tasks.filter(troubled)) {
      const message = errorOf(task);
      const key = JSON.stringify([task.name, task.outcome, message]);
      if (!groups.has(key)) groups.set(key, { host, task, message, names: new Set() });
      groups.get(key).names.add(host.name);
    }
  }
  const rank = ({ task }) => ["bad", "open", "warn"].indexOf(look(task));
  const ordered = [...groups.values()].sort((a, b) => rank(a) - rank(b) || a.task.start - b.task.start);
  const items = ordered.slice(0, MOST_PROBLEMS).map(({ host, task, message, names }) => {
    const where = make("span", "where", names.size > 1 ? `${host.name} and ${names.size - 1} more` : host.name);
    const parts = [badge(task), make("b", "", task.name), where, make("span", "quiet", message.slice(0, 300))];
    return make("li", "", button("row", () => showTask(host, task), ...parts));
  });
  if (ordered.length > items.length) items.push(make("li", "row quiet", `and ${ordered.length - items.length} more`));
  byId("problems").hidden = !items.length;
  byId("problems").querySelector("ul").append(...items);
  if (ordered.length && rank(ordered[0]) === 0) showTask(ordered[0].host, ordered[0].task);
}

function drawPath(most = PATH_AT_FIRST) {
  const longest = path.tasks.reduce((seconds, link) => Math.max(seconds, link.seconds), 0.001);
  const line = (style, name, host, { before, queued, seconds, excess, slow }) => {
    const cell = (value) => make("td", "", value >= 0.05 && duration(value));
    const took = make("td", "took", duration(seconds));
    took.style.setProperty("--share", `${style === "quiet" ? 0 : (100 * seconds) / longest}%`);
    const over = make("td", "", excess >= 0.05 && make("span", slow ? "badge warn" : "quiet", `+${duration(excess)}`));
    return make("tr", style, make("td", "", ...name), make("td", "", host), cell(before), cell(queued), took, over);
  };
  const linesOf = (link) => {
    const name = button("", () => showTask(hostsByName.get(link.host), taskOf(link)), link.name);
    const { delegate } = taskOf(link);
    const steps = link.steps.length === 1 && link.steps[0].name === link.name ? [] : link.steps;
    return [
      line("", [name, link.outcome !== "succeeded" && badge(link)], delegate ? `${link.host} → ${delegate}` : link.host, link),
      ...steps.map((step) => line("step", [step.name], "", step)),
    ];
  };
  const span = (link) => link.before + link.queued + link.seconds;
  const shown = new Set([...path.tasks].sort((a, b) => span(b) - span(a)).slice(0, most));
  const rest = path.tasks.filter((link) => !shown.has(link));
  const sum = (field) => rest.reduce((total, link) => total + link[field], 0);
  const folded = { before: sum("before"), queued: sum("queued"), seconds: sum("seconds") };
  const totals = known({
    "In tasks": duration(path.working),
    "Waiting for a fork": duration(path.queued),
    "Between tasks": duration(path.between),
    "Slower than other hosts": path.slow_hosts.map((host) => `${host.name} by ${duration(host.excess)}`).join(", "),
  });
  const part = (selector) => byId("path").querySelector(selector);
  part("dl").replaceChildren(...totals.map((pair) => make("div", "", ...terms(pair))));
  part("tbody").replaceChildren(...path.tasks.filter((link) => shown.has(link)).flatMap(linesOf));
  part("tfoot").replaceChildren(
    ...(rest.length ? [line("quiet", [`${rest.length} shorter ${rest.length > 1 ? "tasks" : "task"}`], "", folded)] : []),
    line("quiet", ["After the last task"], "", { before: path.after }),
  );
  byId("path").hidden = !path.tasks.length;
  byId("shorter").hidden = !rest.length;
  byId("shorter").onclick = () => drawPath(most + LANES_AT_ONCE);
}

function drawHeader() {
  const subject = [run.operation ?? run.playbook, run.cluster].filter(Boolean).join(" · ");
  document.title = `${subject}: ${words(run.outcome)}`;
  byId("title").append(subject, badge(run), run.check_mode ? make("span", "badge open", "check mode") : "");
  byId("notice").hidden = run.outcome !== "unfinished";
  byId("notice").textContent = "This is a checkpoint: the run is still going, or it was killed.";
  const pairs = known({
    Started: `${run.started.slice(0, 19).replace("T", " ")} UTC`,
    Took: duration(run.seconds),
    Deadline: run.limit == null ? null : `${duration(run.limit)} · ${run.reason}`,
    Hosts: hosts.length,
    Tasks: run.counts.total,
    Succeeded: run.counts.success,
    Failed: run.counts.fail,
    Ignored: run.counts.ignore,
    Kubeconfig: run.kubeconfig,
  });
  byId("facts").append(...pairs.map((pair) => make("div", "", ...terms(pair))));

  const seen = new Set(hosts.flatMap((host) => host.tasks.map((task) => task.outcome)));
  const signed = Object.entries(LOOKS).filter(([outcome, [, mark]]) => mark && seen.has(outcome));
  for (const [outcome, [style, mark]] of [["unchanged", ["calm", ""]], ["changed", ["changed", ""]], ...signed]) {
    byId("legend").append(make("span", "", make("i", style, mark), words(outcome)));
  }
  byId("legend").append(make("span", "", make("i", "calm critical"), "on the critical path"));
}

byId("timeline").addEventListener("focusin", ({ target }) => target.matches("button") && moveTabStop(target));
byId("timeline").addEventListener("keydown", (event) => {
  const next = event.target.matches("button") && !event.altKey && neighbour(event.target, event.key);
  if (!next) return;
  event.preventDefault();
  next.focus();
});
byId("filter").addEventListener("input", () => drawLanes());
byId("troubled").addEventListener("change", () => drawLanes());
byId("zoom").addEventListener("input", drawScale);

hosts.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
drawHeader();
showPhases();
drawProblems();
drawScale();
drawLanes();
drawPath();
