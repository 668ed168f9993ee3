// The stack, as a row for each layer and as text. The text is what counts; the rows are its pieces.

import {$, $$, button, el, icon} from "./dom.js"
import {faultOf} from "./fields.js"
import {searching} from "./search.js"
import {changed, get, put, state} from "./state.js"

const STARTS = {
  "on silicon": "film ? / Si",
  "on an oxidised wafer": "film ? / SiO2 285 / Si",
  "on glass": "film ? / glass",
}
const NUMBER = String.raw`[\d.,]+(?:e[-+]?\d+)?(?:\s*nm)?`
const THICKNESS = String.raw`(?:\?|=?\s*${NUMBER}(?:\s*(?:[-\u2013]|to)\s*${NUMBER})?)(?:\s+uniaxial\b.*)?`
const LAYER = new RegExp(String.raw`^(?!immersion\s)(.*?\S)(?:\s+|(?==))(${THICKNESS})$`, "i")
const SLASH = /(?:\s\/\s|(?<=\s=?\.?\d[\d.,-]*(?:\s*nm)?|\s\?)\s*\/)(?![^(]*\))/,
  CLAUSES = /;(?![^(]*\)).*/
let rows = [],
  clauses = "",
  built

function rowsOf(text) {
  clauses = text.match(CLAUSES)?.[0] ?? ""
  const parts = text.trim()
    ? text
        .replace(CLAUSES, "")
        .split(SLASH)
        .map(x => x.trim())
    : []
  return parts.map((part, at) => (at < parts.length - 1 && part.match(LAYER)?.slice(1)) || [part, ""])
}

const mark = () => JSON.stringify([state.look.channel, get("stack")])

function restate(text, isOfRows = false) {
  put("stack", text)
  state.look.role = "series" // over which it is drawn
  if (isOfRows) built = mark()
  changed()
}

const write = () => restate(rows.map(row => row.join(" ").trim()).join(" / ") + clauses, true)

function rearrange(change) {
  change()
  write()
  buildRows()
}

// The arrow keys step a plain thickness, so that one can watch the fringes move.
function stepped(event) {
  const input = event.target,
    sign = {ArrowUp: 1, ArrowDown: -1}[event.key],
    found = input.value.match(/^(=?)([\d.]+)(\s.*)?$/)
  if (!sign || !found) return
  const step = (found[2] < 3 ? 0.1 : 1) * (event.shiftKey ? 10 : 1)
  input.value = found[1] + +Math.max(0, +found[2] + sign * step).toFixed(4) + (found[3] ?? "")
  input.oninput()
  event.preventDefault()
}

function layer(row, at) {
  const isLast = at === rows.length - 1,
    name = isLast ? "Substrate" : `Layer ${at + 1}`
  const box = (place, more) => {
    const input = el("input", {value: row[place], spellcheck: false, ...more})
    input.oninput = () => ((row[place] = input.value), write())
    return input
  }
  const material = searching(box(0, {"aria-label": name, placeholder: "Search the materials"}), !isLast)
  const up = icon("↑", `Move ${name.toLowerCase()} up`, () =>
    rearrange(() => rows.splice(at - 1, 0, ...rows.splice(at, 1))),
  )
  up.disabled = at === 0
  const rest = isLast
    ? [el("span.under", "the substrate")]
    : [
        box(1, {className: "nm", "aria-label": `Thickness of ${name.toLowerCase()}`, onkeydown: stepped}),
        "nm",
        up,
        icon("×", `Remove ${name.toLowerCase()}`, () => rearrange(() => rows.splice(at, 1))),
      ]
  return el("div.row.layer", material, rest)
}

function add(at) {
  rearrange(() => rows.splice(at, 0, ["", "10"]))
  $$(".layer .searching input")[at].focus()
}

function buildRows() {
  const start = ([words, text]) => button(words, () => restate(text))
  const adding = [
    button("Add a layer on top", () => add(0)),
    button("Add one on the substrate", () => add(rows.length - 1)),
  ]
  const parts = rows.length
    ? [...rows.map(layer), el("div.row", adding)]
    : [
        el("p", "What lies under the film? Start from a film"),
        el("div.row", Object.entries(STARTS).map(start)),
      ]
  $("#rows").replaceChildren(...parts)
}

export function buildStack() {
  const text = el("input", {
    name: "stack",
    spellcheck: false,
    "data-key": "stack",
    placeholder: `such as ${state.fields.stack.example}`,
  })
  text.oninput = () => restate(text.value)
  text.refresh = () => {
    const value = String(get("stack") ?? ""),
      fault = state.found[state.look.channel]?.faults.stack ?? ""
    if (text.value !== value) text.value = value
    if (built !== mark()) ((rows = rowsOf(value)), (built = mark()), buildRows())
    $$(".layer").forEach((row, at) => {
      const name = rows[at][0].trim(),
        whole = rows[at].join(" ").trim()
      const isNamed = [`'${name}'`, `'${whole}'`, `material ${name}`].some(x => fault.includes(x))
      row.classList.toggle("film", name.toLowerCase() === "film")
      $("input", row).setAttribute("aria-invalid", isNamed)
    })
  }
  const label = el("label", {style: "grid-template-columns: auto 1fr"}, "stack", text)
  $("#stack").append(
    el("div", {id: "rows"}),
    el("div.field", label, faultOf("stack"), el("p.help", state.fields.stack.help)),
  )
}
