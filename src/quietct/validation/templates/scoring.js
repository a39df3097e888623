const byId = (id) => document.getElementById(id);
const blindedQuestions = Object.keys(study.questions).filter((name) => name !== study.last);
const blindedCount = 2 * study.cases.length;
let reader, state;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

// Two rounds, each with every case once and half of each version, so that a case's versions never follow each other.
function drawTasks() {
  const cases = study.cases.map((_, index) => index);
  const coin = Math.round(Math.random());
  const first = shuffled(shuffled(cases).map((index, place) => ({ index, stacks: [(place + coin) % 2] })));
  const second = shuffled(first.map(({ index, stacks }) => ({ index, stacks: [1 - stacks[0]] })));
  if (second[0].index === first.at(-1).index) second.push(second.shift());
  const pairs = shuffled(cases).map((index) => ({ index, stacks: [0, 1] }));
  return [...first, ...second, ...pairs].map((task) => ({ ...task, scores: {} }));
}

const storageKey = () => `quietct 1 ${study.id} ${reader.toLowerCase()}`;

// Where a browser forbids storage, scoring still works in one sitting.
function remember() {
  try {
    localStorage.setItem(storageKey(), JSON.stringify(state));
  } catch {
    onbeforeunload = (event) => event.preventDefault();
  }
}

function recall() {
  try {
    return JSON.parse(localStorage.getItem(storageKey()));
  } catch {
    return null;
  }
}

function questionField(name, scores) {
  const { text, worst, best } = study.questions[name];
  const choices = [1, 2, 3, 4, 5].map((value) =>
    element("label", {}, element("input", { type: "radio", name, value, required: true, checked: scores[name] === value }), `${value}`));
  const end = (words) => element("span", { className: "muted" }, words);
  return element("fieldset", {}, element("legend", {}, text), element("div", {}, end(worst), ...choices, end(best)));
}

function showSlice() {
  const { index, stacks } = state.tasks[state.at];
  byId("images").querySelectorAll("img").forEach((image, side) => {
    image.src = study.cases[index].stacks[stacks[side]][byId("slice").value];
  });
}

function show() {
  const task = state.tasks[state.at];
  byId("welcome").hidden = true;
  byId("scoring").hidden = !task;
  byId("finished").hidden = Boolean(task);
  remember();
  if (!task) return;
  const isPair = task.stacks.length === 2;
  const { stacks, aspect } = study.cases[task.index];
  byId("progress").textContent = isPair
    ? `Part 2: pair ${state.at - blindedCount + 1} of ${study.cases.length}`
    : `Part 1: series ${state.at + 1} of ${blindedCount}`;
  byId("task").classList.toggle("pair", isPair);
  byId("images").style.setProperty("--aspect", aspect);
  byId("images").replaceChildren(...(isPair ? ["Original", "Processed"] : [""]).map((caption) =>
    element("figure", {}, element("img", { alt: "CT slice" }), element("figcaption", {}, caption))));
  byId("slice").max = stacks[0].length - 1;
  byId("slice").value = Math.floor(stacks[0].length / 2);
  byId("questions").replaceChildren(...(isPair ? [study.last] : blindedQuestions).map((name) => questionField(name, task.scores)));
  byId("back").disabled = state.at === 0 || state.at === blindedCount; // Part 2 shows which image is which.
  byId("closing").hidden = state.at !== blindedCount - 1;
  showSlice();
}

function scoresAsCsv() {
  const names = Object.keys(study.questions);
  const rows = study.cases.flatMap((_, index) => ["original", "denoised"].map((version, stack) => {
    const own = state.tasks.filter((task) => task.index === index && task.stacks.at(-1) === stack);
    const scores = Object.assign({}, ...own.map((task) => task.scores));
    return [study.id, reader, index + 1, version, ...names.map((name) => scores[name])];
  }));
  return "\ufeff" + [["study", "reader", "case", "version", ...names], ...rows].map((row) => row.join(",") + "\r\n").join("");
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  reader = byId("reader").value.trim();
  state = recall() ?? { at: 0, tasks: drawTasks() };
  show();
};
byId("answers").onchange = ({ target }) => {
  state.tasks[state.at].scores[target.name] = Number(target.value);
  remember();
};
byId("answers").onsubmit = (event) => {
  event.preventDefault();
  state.at += 1;
  show();
};
byId("back").onclick = () => {
  state.at -= 1;
  show();
};
byId("slice").oninput = showSlice;
byId("images").onwheel = (event) => {
  event.preventDefault();
  byId("slice").stepUp(Math.sign(event.deltaY));
  showSlice();
};
byId("save").onclick = () => {
  const href = URL.createObjectURL(new Blob([scoresAsCsv()], { type: "text/csv" }));
  element("a", { href, download: `scores-${reader}.csv` }).click();
};
