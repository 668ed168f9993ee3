// Starts and stops a fit or a live run, and follows them.

import {$, ask, dialog, el, latestOnly, LOST, showing} from "./dom.js"
import {listRuns, showRun, shownRun} from "./result.js"
import {refresh} from "./setup.js"
import {get, state} from "./state.js"

const BUSY_MS = 200,
  IDLE_MS = 1500
const told = {} // the stage at which each job was last seen
let timer,
  showTab,
  isFirst = true

function fitInWords({stage, done, total, seconds}) {
  const fitted = done < total ? `Fitted ${done} of ${total} states` : "Finishing"
  return `${{fitting: fitted, saving: "Saving"}[stage] ?? "Fitting"}, ${seconds} s`
}

async function ended(kind, {stage, folder, error, cause}) {
  if (stage === "done") await showRun(folder)
  $("#news").textContent =
    {done: `Saved in the folder ${folder}`, cancelled: "Cancelled. Nothing was written."}[stage] ?? ""
  if (stage === "done") {
    // Someone who is typing is left to it.
    if (!document.activeElement.matches("input:not([type=checkbox]), dialog *")) showTab("result")
  } else if (stage === "failed") {
    $("#alarm").textContent = `The ${kind === "fit" ? "fit" : "live run"} stopped. ${error}`
    if (cause && state.found[0]) ((state.found[0].faults[cause] ??= error), refresh())
  }
}

const follow = latestOnly(async () => {
  clearTimeout(timer)
  const status = await ask("status").catch(() => null),
    {fit, live} = status?.jobs ?? {}
  timer = setTimeout(follow, fit?.running || live?.running ? BUSY_MS : IDLE_MS)
  if (!status) return void ($("#alarm").textContent = LOST)
  if ($("#alarm").textContent === LOST) $("#alarm").textContent = ""
  listRuns(status.runs)
  $("#run").disabled = Boolean(fit?.running)
  $("#progress").hidden = $("#cancel").hidden = !fit?.running
  $("#cancel").disabled = fit?.stage === "saving"
  if (fit?.stage === "fitting") Object.assign($("#progress"), {max: fit.total, value: fit.done})
  else $("#progress").removeAttribute("value")
  $("#live").hidden = Boolean(live?.running)
  $("#watching").hidden = !(live?.running && live.stage === "recording")
  if (live?.address) $("#watching a").href = live.address
  if (fit?.running) $("#news").textContent = fitInWords(fit)
  else if (live?.running)
    $("#news").textContent = {
      recording: `Recording into the folder ${live.folder}`,
      finishing: "Finishing the live run",
    }[live.stage]
  for (const [kind, job] of Object.entries(status.jobs)) {
    if (job.running || told[kind] === job.began) continue
    told[kind] = job.began
    if (!isFirst) return void (await showing($("#alarm"), () => ended(kind, job)))
  }
  isFirst = false
  // The panels are those of one run for all tabs of the browser.
  const name = status.shown ?? status.runs.at(-1)
  if (name && name !== shownRun()) await showRun(name).catch(() => null)
})

const begin = async (action, given) => (await ask(action, given), ($("#alarm").textContent = ""), follow())

function goLive() {
  const first = String([get("series", 0) ?? ""].flat()[0]),
    isFile = /\.\w+$/.test(first) && !first.includes("*")
  const several = Array.isArray(get("series", 0)),
    folder = first.split("/").slice(0, -1).join("/") || "."
  const source = el("input.wide", {
    value: isFile && several ? folder : first,
    "aria-label": "Folder to watch",
  })
  const [files, ocean] = [true, false].map(checked => el("input", {type: "radio", name: "source", checked}))
  dialog(
    "Start a live run with these settings",
    [
      el("label.row", files, "Watch a folder, a pattern such as spectra/flake*.txt, or a file that grows:"),
      el("div.row", source),
      el("label.row", ocean, "Read an Ocean spectrometer, at the exposure that is set under raw counts"),
      el(
        "p.help",
        "Spectra that are already there come first. It takes every one, with the stimulus of its name, so the options states and stimulus are left out.",
      ),
    ],
    "Start",
    () => begin("live", {draft: state.draft, source: ocean.checked ? null : source.value}),
  )
}

export function buildJobs(show) {
  const doing = (action, given) => () => showing($("#alarm"), () => begin(action, given()))
  showTab = show
  $("#run").onclick = doing("fit", () => ({draft: state.draft}))
  $("#cancel").onclick = doing("stop", () => ({job: "fit"}))
  $("#watching button").onclick = doing("stop", () => ({job: "live"}))
  $("#live").onclick = goLive
  follow()
}
