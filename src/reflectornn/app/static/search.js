// A box for a material, which offers those that match as one types.

import {ask, el, latestOnly} from "./dom.js"
import {state} from "./state.js"

const fallsShort = ({range}) =>
  Boolean(range && state.span && (range[0] > state.span[0] || range[1] < state.span[1]))

export function searching(input, isLayer = false) {
  const list = el("div.offers", {role: "listbox", hidden: true})
  let offers = [],
    marked = -1,
    wanted = false
  const close = () => ((list.hidden = true), (wanted = false))

  function take(name) {
    input.value = name
    input.dispatchEvent(new Event("input", {bubbles: true}))
    close()
  }

  function entry({name, range, source}, at) {
    const isShort = fallsShort({range})
    const reach =
      range && ` ${range.map(x => +x.toPrecision(4)).join("-")} nm${isShort ? ", short of your spectra" : ""}`
    const onmousedown = event => (event.preventDefault(), take(name))
    const about = el(isShort ? "span.question" : "span.help", reach)
    return el(
      "div",
      {role: "option", onmousedown, "aria-selected": at === marked},
      el("b", name),
      about,
      el("small", source),
    )
  }

  function show() {
    const {left, top, bottom} = input.getBoundingClientRect(),
      isLow = innerHeight - bottom < 200
    list.style.inset = isLow
      ? `auto auto ${innerHeight - top}px ${left}px`
      : `${bottom}px auto auto ${left}px`
    list.replaceChildren(...offers.map(entry))
    list.hidden = !wanted || !offers.length
    list.children[marked]?.scrollIntoView({block: "nearest"})
  }

  const search = latestOnly(async () => {
    offers = (await ask("search", {words: input.value, is_layer: isLayer}).catch(() => ({offers: []}))).offers
    offers.sort((a, b) => fallsShort(a) - fallsShort(b))
    marked = -1
    show()
  })
  const open = () => ((wanted = true), search())
  input.autocomplete = "off"
  input.addEventListener("input", open)
  input.addEventListener("click", () => input.value || open())
  input.addEventListener("blur", close)
  input.addEventListener("keydown", event => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key]
    if (step && list.hidden) open()
    else if (step) ((marked = Math.max(0, Math.min(offers.length - 1, marked + step))), show())
    else if (event.key === "Enter" && !list.hidden && offers[marked]) take(offers[marked].name)
    else if (["Enter", "Escape"].includes(event.key)) close()
    else return
    event.preventDefault()
  })
  list.onmousedown = event => event.preventDefault() // or its scroll bar would close it
  return el("span.searching", input, list)
}
