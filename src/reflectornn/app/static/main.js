// Puts the page together; and opens and saves the experiment file.

import {$, $$, ask, dialog, el, showing} from "./dom.js"
import {bring, dropped} from "./drop.js"
import {addFiles} from "./files.js"
import {buildJobs} from "./jobs.js"
import {pick} from "./picker.js"
import {loadBokeh} from "./plot.js"
import {buildResults, compare} from "./result.js"
import {buildSetup} from "./setup.js"
import {changed, onChange, replaceDraft, state} from "./state.js"

const EXPERIMENT = /\.toml$/i
const tell = words => ($("#news").textContent = words)
let file = {name: "experiment.toml", held: "{}"}

function showTab(name) {
  for (const tab of $$("[data-tab]"))
    $(`#${tab.dataset.tab}`).hidden = !(tab.ariaSelected = tab.dataset.tab === name)
  if (name === "compare") compare()
}

async function open(name) {
  const {draft} = await ask("open", {name})
  const isKept = [file.held, "{}"].includes(JSON.stringify(state.draft))
  if (!isKept && !confirm(`The settings on the page are not saved. Replace them with those of ${name}?`))
    return
  replaceDraft(draft)
  file = {name, held: JSON.stringify(draft)}
  showTab("setup")
  tell(`Opened ${name}`)
}

function save() {
  let taken = null
  const name = el("input.wide", {value: file.name, "aria-label": "File name"}),
    warning = el("p.question")
  const help = el(
    "p.help",
    "The command reflectornn retrieve, with this file's name, gives the same result as Run.",
  )
  const {go} = dialog("Save the settings", [el("div.row", name), help, warning], "Save", async () => {
    const answer = await ask("save", {draft: state.draft, name: name.value, overwrite: taken === name.value})
    if (answer.taken) {
      ;[taken, go.textContent] = [name.value, "Replace it"]
      warning.textContent = `${answer.name} already exists. Replace it, with any comments in it, or give another name.`
      return false
    }
    file = {name: answer.name, held: JSON.stringify(state.draft)}
    tell(`Saved ${answer.name}`)
  })
  name.oninput = () => ([taken, go.textContent, warning.textContent] = [null, "Save", ""])
}

const take = paths => (paths.length === 1 && EXPERIMENT.test(paths[0]) ? open(paths[0]) : addFiles(paths))
const fetchIn = files =>
  showing($("#files-fault"), async () => {
    showTab("setup")
    if ((files = await files).length) await take(await bring(files, tell))
  })

await showing($("#alarm"), async () => {
  const {fields, folder, draft, spare} = await ask("start")
  Object.assign(state, {fields, draft, spare})
  $("#folder").textContent = folder
  buildSetup()
  buildResults()
  buildJobs(showTab)
  $$("[data-tab]").forEach(tab => (tab.onclick = () => showTab(tab.dataset.tab)))
  $("#choose").onclick = () => pick("Choose files", "Add", take)
  $("#fetch").onclick = () => $("#upload").click()
  $("#upload").onchange = async ({target}) => (await fetchIn([...target.files]), (target.value = ""))
  $("#open").onclick = () => pick("Open an experiment", "Open", ([name]) => open(name), EXPERIMENT)
  $("#save").onclick = save
  for (const type of ["dragover", "dragleave", "drop"])
    addEventListener(type, event => {
      if (!event.dataTransfer.types.includes("Files")) return
      event.preventDefault()
      document.body.classList.toggle("dragging", type === "dragover")
      if (type === "drop") fetchIn(dropped(event.dataTransfer))
    })
  changed()
  onChange(() => ($("#alarm").textContent = ""))
  document.body.inert = false
  loadBokeh()
})
