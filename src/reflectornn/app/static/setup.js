// The first tab. After each change the server checks the draft, and draws the stack over the spectra.

import {$, ask, el, latestOnly, numbered, offer, showing} from "./dom.js"
import {buildFields, faultOf, refreshFields} from "./fields.js"
import {refreshFiles} from "./files.js"
import {legend, plotIn} from "./plot.js"
import {searching} from "./search.js"
import {buildStack} from "./stack.js"
import {changed, get, onChange, state} from "./state.js"

function hint(lines) {
  if (state.look.role !== "series") return "Click the name of the series to see your spectra again."
  if (!lines.length) return "What is read from a file shows here."
  if (!get("stack") && get("bare") && get("baseline"))
    return "With a bare spectrum and a baseline, you can run without a stack."
  return "Once a stack is stated and has no fault, its spectrum is drawn over these."
}

export function refresh() {
  refreshFiles()
  refreshFields()
}

export function buildSetup() {
  const {look} = state,
    draw = plotIn($("#preview .plot"))
  const trial = el("input", {
    name: "trial",
    placeholder: "1.5",
    oninput: () => ((look.trial = trial.value), changed()),
  })
  const words = el(
    "p.help",
    "A number or a material, only for this picture. The fit finds the film's own n and k.",
  )
  $("#trial").append(
    el("div.field", el("label", "Draw the film as", searching(trial)), faultOf("trial"), words),
  )
  for (const name of ["part", "state"])
    $(`#${name}`).onchange = event => ((look[name] = +event.target.value), changed())

  function show(preview) {
    const {lines, parts = [], states = [], note} = preview,
      isSeries = look.role === "series"
    if (isSeries && lines.length) state.span = [lines[0].x[0], lines[0].x.at(-1)]
    $("#drawn").textContent = !isSeries ? `The ${look.role.replace("_", " ")}` : "Your spectra"
    $("#note").textContent = note || hint(lines)
    $("#trial").hidden = !isSeries || !get("stack") || Boolean(get("baseline"))
    offer($("#part"), numbered(parts), Math.min(look.part, parts.length - 1)).hidden = parts.length < 2
    offer($("#state"), numbered(states), preview.state).hidden = states.length < 2
    legend($("#preview .legend"), lines)
    draw(preview)
  }

  const check = latestOnly(isOutdated =>
    showing($("#files-fault"), async () => {
      const {draft, spare} = state,
        files = () => JSON.stringify([$("#cards").built, look.channel]),
        before = files()
      const {channels, preview} = await ask("check", {draft, spare, look})
      if (isOutdated() && files() !== before) return
      state.found = channels
      refresh()
      show(preview)
    }),
  )
  const update = () => (refresh(), check())
  buildStack()
  buildFields()
  // A baseline gets its card only once it has been typed, since the page would shift meanwhile.
  $("#sample").addEventListener(
    "focusout",
    ({target}) => target.name === "baseline" && setTimeout(update, 200),
  )
  onChange(update)
}
