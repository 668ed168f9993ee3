// Elements, and requests. All text goes in as text, and none as markup.

export const $ = (selector, within = document) => within.querySelector(selector)
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)]

// As in el("button.small", {onclick}, "x"). A name with a dash is an attribute, and any other a property.
export function el(kind, ...parts) {
  const [tag, ...classes] = kind.split("."),
    made = document.createElement(tag)
  made.classList.add(...classes)
  for (const part of parts.flat().filter(Boolean)) {
    if (part.constructor !== Object) made.append(part)
    else
      for (const [name, x] of Object.entries(part))
        name.includes("-") ? made.setAttribute(name, x) : (made[name] = x)
  }
  return made
}

export const button = (words, onclick, more = {}) => el("button", {type: "button", onclick, ...more}, words)
export const icon = (sign, words, onclick) =>
  button(sign, onclick, {className: "small", title: words, "aria-label": words})
export const faultLine = (more = {}) => el("p.fault", {role: "alert", ...more})

// `choices` are words, or pairs of a value and its words.
export function offer(select, choices, chosen) {
  const pairs = choices.map(x => (Array.isArray(x) ? x : [x, x])),
    all = JSON.stringify(pairs)
  if (select.offered !== all)
    select.replaceChildren(...pairs.map(([value, words]) => new Option(words, value)))
  select.offered = all
  if (chosen !== undefined) select.value = chosen
  return select
}

export const numbered = names => names.map((name, at) => [at, name || `spectrum ${at}`])

export function table(rows, heads) {
  const row = tag => cells =>
    el(
      "tr",
      cells.map(x => el(tag, x)),
    )
  return el("table", heads && row("th")(heads), rows.map(row("td")))
}

// It goes once it is closed. `submit` may throw, and the dialog then stays, with the reason.
export function dialog(title, parts, verb, submit) {
  const fault = faultLine(),
    go = el("button.main", verb)
  const onsubmit = event => {
    event.preventDefault()
    showing(fault, async () => (await submit()) === false || made.close())
  }
  const last = el(
    "div.row.last",
    button("Close", () => made.close()),
    go,
  )
  const made = el(
    "dialog",
    {onclose: () => made.remove()},
    el("form", {onsubmit}, el("h2", title), parts, fault, last),
  )
  document.body.append(made)
  made.showModal()
  return {fault, go, close: () => made.close()}
}

export async function showing(fault, work) {
  fault.textContent = ""
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    fault.textContent = error.message
    fault.scrollIntoView({block: "nearest"})
  }
}

export class Refusal extends Error {}
export const LOST =
  "The app does not answer. Was it closed in its terminal? What you typed is still on this page."

export async function request(address, method, body) {
  const answer = await fetch(address, {method, body})
    .then(x => x.json())
    .catch(() => ({error: LOST}))
  if (answer.error) throw new Refusal(answer.error)
  return answer
}

export const ask = (action, given = {}) => request(`do/${action}`, "POST", JSON.stringify(given))

// Only one call is under way at a time, and the last that was asked for is always made.
export function latestOnly(work) {
  let busy = false,
    again = false
  return async () => {
    again = true
    if (busy) return
    busy = true
    try {
      while (again) {
        again = false
        await work(() => again)
      }
    } finally {
      busy = false
    }
  }
}
