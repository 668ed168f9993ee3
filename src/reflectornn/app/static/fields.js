// The options. Each field is made from what the server says of its key, so a new option needs nothing here.

import {$, $$, button, el, faultLine, offer} from "./dom.js"
import {searching} from "./search.js"
import {changed, get, put, state, tables} from "./state.js"

const IN_FRONT = ["baseline", "vary_thickness", "vary_index", "solvent", "dispersion", "na", "angle"]
const OF_CHANNELS = "Several channels"
const UNSET = {dispersion: "auto", polarisation: "unpolarised"}
const asText = value => [value ?? ""].flat().join(" ")

// With no `channel`, it is that of the channel that is shown. A `question` takes the place of its help.
export function field(key, channel, question) {
  const {help, example, choices, material, default: usual} = state.fields[key],
    name = key.replaceAll("_", " ")
  const isTick = typeof example === "boolean",
    isOwn = channel === undefined && !state.fields[key].shared
  const input = el(choices.length ? "select" : "input", {name: key, spellcheck: false, "data-key": key})
  const set = value => (put(key, value, channel), changed())
  if (isTick) {
    // Its words are those of the example, which for some is false.
    Object.assign(input, {type: "checkbox", title: `${key} = ${example}`})
    input.onchange = () => set(input.checked === (example === Boolean(usual)) ? undefined : !usual)
    input.refresh = () => (input.checked = (get(key, channel) ?? Boolean(usual)) === example)
  } else {
    input.placeholder = usual ?? (material || key === "model" ? "" : `such as ${asText(example)}`)
    input.oninput = () => set(input.value)
    input.refresh = () => {
      const value = asText(get(key, channel))
      if (choices.length)
        offer(input, [
          ["", usual ?? UNSET[key] ?? "not stated"],
          ...new Set([...choices.filter(x => x !== (usual ?? UNSET[key])), value].filter(Boolean)),
        ])
      if (input.value !== value) input.value = value
    }
  }
  const label = isTick
    ? el("label", input, help)
    : el("label", el(isOwn ? "span.own" : "span", name), material ? searching(input) : input)
  const words = !isTick && el("p.help", question || help),
    fault = faultOf(key, channel)
  const parts = question ? [words, label, fault] : [label, fault, words]
  return el(`div.field${isTick ? ".tick" : ""}${question === undefined ? "" : ".question"}`, parts)
}

export function faultOf(key, channel) {
  const line = faultLine({"data-fault": key})
  line.refresh = () => {
    const own = state.fields[key]?.shared ? state.found : [state.found[channel ?? state.look.channel]]
    const words = own.map(x => x?.faults[key]).find(Boolean) ?? "",
      folded = line.closest("details")
    if (words && !line.textContent && folded && !$(`.card [data-fault=${key}]`)) folded.open = true
    if (line.textContent !== words) line.textContent = words
    $(`[data-key=${key}]`, line.parentElement)?.setAttribute("aria-invalid", Boolean(words))
  }
  return line
}

export function buildFields() {
  const keys = Object.keys(state.fields).filter(
    x => !state.fields[x].role && ![...IN_FRONT, "stack", "range"].includes(x),
  )
  const [first, ...others] = [...new Set(keys.map(x => state.fields[x].section))].map(title => {
    const own = keys.filter(x => state.fields[x].section === title),
      given = el("small")
    const folded = el(
      "details.options",
      el("summary", title, given),
      own.map(x => field(x)),
    )
    given.refresh = () => {
      given.textContent = own
        .filter(x => get(x) !== undefined)
        .join(", ")
        .replaceAll("_", " ")
      folded.hidden = title === OF_CHANNELS && !state.draft.channel && !given.textContent
    }
    return folded
  })
  $("#reading").append(field("range"), el("h3", "More options"), first)
  $("#sample").append(...IN_FRONT.map(x => field(x)), el("h3", "More options"), ...others)
}

export function refreshFields() {
  $$("#setup :is([data-key], [data-fault], summary small)").forEach(x => x.refresh?.())
  const tab = (_, at) => {
    const hasFault = Object.keys(state.found[at]?.faults ?? {}).length > 0
    const choose = () => (Object.assign(state.look, {channel: at, role: "series", part: 0}), changed())
    return button(`Channel ${at + 1}`, choose, {
      "aria-pressed": at === state.look.channel,
      className: hasFault ? "fault" : "",
    })
  }
  $("#setup").style.setProperty(
    "--channel",
    state.draft.channel ? `" of channel ${state.look.channel + 1}"` : "",
  )
  const tabs = state.draft.channel ? tables().map(tab) : []
  if (tabs.map(x => x.outerHTML).join("") !== $("#channels").innerHTML)
    $("#channels").replaceChildren(...tabs)
}
