// The tabs of a finished run: its findings beside the panels of `view`, and two runs side by side.

import {$, ask, button, el, faultLine, numbered, offer, showing, table} from "./dom.js"
import {legend, plotIn} from "./plot.js"
import {onChange, replaceDraft, state} from "./state.js"

const SUFFIXES = [
  [".csv", "table, with bands (.csv)"],
  [".mat", "CompleteEASE (.mat)"],
  [".yml", "refractiveindex.info (.yml)"],
  [".txt", "columns (.txt)"],
]
const REPORT = "report.html"
const typeset = rows => rows.map(cells => cells.map(x => x.replaceAll("+-", "±")))
const choice = (words, choices) => offer(el("select", {"aria-label": words}), choices)
const sorted = x =>
  x?.constructor === Object ? Object.entries(x).sort().map(sorted) : Array.isArray(x) ? x.map(sorted) : x
const draw = {n: plotIn($("#n")), k: plotIn($("#k"))}
let shown = {}

function link(name, file, words = file) {
  const href = `runs/${`${name}/${file}`.split("/").map(encodeURIComponent).join("/")}`
  return el("a", {href}, file === REPORT ? {target: "_blank"} : {download: file}, words)
}

function exports(name, run) {
  const links = el(
      "div.links",
      run.files.map(x => link(name, x)),
    ),
    [fault, figureFault] = [faultLine(), faultLine()]
  const which = choice("State to export", numbered(run.states)),
    suffix = choice("Format of the export", SUFFIXES)
  const untrusted = el("input", {type: "checkbox"})
  const [kind, format, axis] = [
    choice("Figure", run.figures),
    choice("Format of the figure", run.formats),
    choice("Axis of the figure", ["nm", "eV"]),
  ]
  const write = (line, action, given) => () =>
    showing(line, async () => {
      const made = link(name, (await ask(action, {name, ...given()})).file)
      links.append(made)
      made.click()
    })
  return [
    el("h3", "Export one state's n and k"),
    el("label.row", "State", which),
    el(
      "div.row",
      suffix,
      button(
        "Export",
        write(fault, "export", () => ({
          state: +which.value,
          suffix: suffix.value,
          untrusted: untrusted.checked,
        })),
      ),
    ),
    run.trusted < run.states.length && el("label.row", untrusted, "even if it is untrusted"),
    fault,
    el("h3", "A figure for a paper"),
    el(
      "div.row",
      kind,
      format,
      axis,
      button(
        "Draw",
        write(figureFault, "figure", () => ({kind: kind.value, format: format.value, axis: axis.value})),
      ),
    ),
    figureFault,
    el("h3", `In the folder ${name}`),
    links,
  ]
}

export async function showRun(name) {
  const run = await ask("show", {name}),
    count = run.states.length
  shown = {name, ...run}
  $("#shown").value = name
  Object.assign($("#verdict"), {
    textContent: `${run.trusted} of ${count} trusted`,
    className: run.trusted === count ? "good" : "",
  })
  $("#findings").replaceChildren(
    el(
      "div",
      run.doubts.length > 0 && [
        el("h3", "Doubts"),
        ...run.doubts.map(([states, reason]) => el("p.fault", el("b", `${states}: `), reason)),
      ],
      run.files.includes(REPORT) && el("p", link(name, REPORT, "Open the report")),
      table(typeset(run.facts)),
      run.advice && [el("h3", "What to measure next"), el("p", run.advice)],
      exports(name, run),
      run.parameters.length > 0 && [
        el("h3", "Fitted, in the starting state"),
        table(
          typeset(
            run.parameters.map(([name, value, range]) => [
              name,
              range ? `${value}; ${range} in the run` : value,
            ]),
          ),
        ),
      ],
      run.notes.length > 0 && [el("h3", "Done to the spectra"), ...run.notes.map(x => el("p.help", x))],
    ),
  )
  $("iframe").contentWindow.location.replace("../")
  markIfOutdated()
}

export const shownRun = () => shown.name
const markIfOutdated = () =>
  ($("#outdated").hidden = JSON.stringify(sorted(shown.typed)) === JSON.stringify(sorted(state.draft)))

// The newest is then compared with the one before.
export function listRuns(names) {
  if (JSON.stringify(names) === $("#shown").listed) return
  $("#shown").listed = JSON.stringify(names)
  offer($("#shown"), names, shown.name)
  offer($("#before"), names, names.at(-2))
  offer($("#after"), names, names.at(-1))
  $("[data-tab=result]").disabled = !names.length
  $("[data-tab=compare]").disabled = names.length < 2
}

export const compare = () =>
  showing($("#alarm"), async () => {
    const [other, name, at] = ["#before", "#after", "#compared"].map(x => $(x).value)
    const found = await ask("compare", {name, other, state: at === "" ? null : +at}),
      heads = ["", other, name]
    offer($("#compared"), numbered(found.states), found.state)
    $("#differences").replaceChildren(
      el("p", found.words),
      el("h3", "Settings that differ"),
      found.settings.length ? table(found.settings, heads) : el("p.help", "None."),
      el("h3", "Findings"),
      table(typeset(found.findings), heads),
    )
    legend($("#compare .legend"), found.plots.n.lines)
    for (const part of "nk") draw[part](found.plots[part])
  })

export function buildResults() {
  $("#shown").onchange = event => showing($("#alarm"), () => showRun(event.target.value))
  $("#outdated button").onclick = () => replaceDraft(shown.typed)
  for (const id of ["#before", "#after", "#compared"]) $(id).onchange = compare
  onChange(markIfOutdated)
}
