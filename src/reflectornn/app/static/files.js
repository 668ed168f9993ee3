// The files: a card for each role, with what was read and what must be asked.

import {$, $$, ask, button, el, icon} from "./dom.js"
import {faultOf, field} from "./fields.js"
import {addChannel, changed, get, put, removeChannel, state, tables} from "./state.js"

const ROLES = {
  series: "Spectra with the film",
  bare: "The same place without the film",
  baseline: "The film's n and k in one state",
  dark: "Counts with no light",
  mirror: "Counts of a mirror",
  open_beam: "Counts with no sample, for a transmittance",
  bare_dark: "The bare spectrum's own dark",
  mirror_dark: "The mirror's own dark",
  thicknesses: "The film's thickness in each spectrum",
}
const ONE_FILE = ["baseline", "thicknesses"],
  MOST_ROWS = 3,
  MOST_UNFOLDED = 300
const ANSWERS = ["unit", "layout", "columns", "quantity"]
const isPath = text => typeof text === "string" && /^[^(]*[/\\]|\.[a-z]{2,5}$/i.test(text)
const nameOf = path => String(path).split("/").pop()

const pathsOf = (role, channel) =>
  [get(role, channel) ?? []].flat().filter(x => role !== "baseline" || isPath(x))
const setPaths = (role, channel, paths) => put(role, paths.length === 1 ? paths[0] : paths, channel)

function groups() {
  const each = tables().flatMap((_, channel) =>
    Object.keys(ROLES).map(role => ({role, channel, paths: pathsOf(role, channel)})),
  )
  return each.filter(x => x.paths.length && !(x.channel && state.fields[x.role].shared))
}

function give(paths, role, channel) {
  if (!ONE_FILE.includes(role))
    return setPaths(role, channel, [...new Set([...pathsOf(role, channel), ...paths])])
  state.spare.push(...pathsOf(role, channel), ...paths.slice(1))
  put(role, role === "baseline" && !isPath(paths[0]) ? `./${paths[0]}` : paths[0], channel)
}

// `to` is "role channel", "another", "spare", or nothing to forget them.
function move(paths, from, to) {
  const leaving = new Set(paths)
  state.spare = state.spare.filter(x => !leaving.has(x))
  if (from)
    setPaths(
      from.role,
      from.channel,
      pathsOf(from.role, from.channel).filter(x => !leaving.has(x)),
    )
  const [role, channel] = to === "another" ? ["series", addChannel()] : to.split(" ")
  if (role === "spare") state.spare.push(...paths)
  else if (role) give(paths, role, +channel)
  if (ROLES[role]) Object.assign(state.look, {channel: +channel, role: "series", part: 0})
  changed()
}

export async function addFiles(paths) {
  const {roles} = await ask("roles", {paths}),
    {channel} = state.look
  const known = new Set([...Object.keys(ROLES).flatMap(role => pathsOf(role, channel)), ...state.spare])
  for (const role of new Set(roles)) {
    const own = paths.filter((path, at) => roles[at] === role && !known.has(path))
    if (role === "spare" || (ONE_FILE.includes(role) && get(role, channel))) state.spare.push(...own)
    else if (own.length) give(own, role, channel)
  }
  Object.assign(state.look, {role: "series", part: 0, state: null})
  changed()
}

function row(paths, from) {
  const named = paths.length > 1 ? `${paths.length} files: ${nameOf(paths[0])}, …` : nameOf(paths[0])
  const select = el("select", {
    "aria-label": `Role of ${named}`,
    onchange: () => move(paths, from, select.value),
  })
  for (const [role, label] of Object.entries(ROLES)) {
    const isEach = state.draft.channel && !state.fields[role].shared
    const option = (_, at) =>
      new Option(role.replace("_", " ") + (isEach ? `, channel ${at + 1}` : ""), `${role} ${at}`)
    select.append(el("optgroup", {label}, (isEach ? tables() : [0]).map(option)))
  }
  select.append(
    el("optgroup", {label: "Another sample, angle or instrument"}, new Option("another channel", "another")),
  )
  select.append(new Option("not used", "spare"))
  select.value = from ? `${from.role} ${from.channel}` : "spare"
  const look = () =>
    from && (Object.assign(state.look, {channel: from.channel, role: from.role, part: 0}), changed())
  const name = button(named, look, {className: "name wide", title: `Draw ${paths[0]}`})
  return el(
    "div.row",
    name,
    select,
    icon("×", `Leave out ${named}`, () => move(paths, from, "")),
  )
}

function card(group) {
  const {role, channel, paths} = group,
    each = () => paths.slice(0, MOST_UNFOLDED).map(x => row([x], group))
  const words = el("p.help", "Reading…"),
    questions = el("div"),
    asked = new Set()
  const rows =
    paths.length > MOST_ROWS
      ? [row(paths, group), el("details", el("summary.help", "One by one"), each())]
      : each()
  const made = el("div.card", rows, words, faultOf(role, channel), questions)
  made.refresh = () => {
    const found = state.found[channel],
      isSeries = role === "series"
    made.ariaCurrent = role === state.look.role && (channel === state.look.channel || role === "baseline")
    if (found)
      words.textContent = [`${ROLES[role]}.`, found.words[role], ...(isSeries ? found.notes : [])]
        .filter(Boolean)
        .join(" ")
    // A question stays once it is answered, so that the answer can be changed.
    const answered = isSeries ? ANSWERS.filter(x => get(x, channel) !== undefined) : []
    const ofChannels = isSeries && state.draft.channel ? ["sample"] : [],
      open = found?.questions[role] ?? {}
    for (const key of [...Object.keys(open), ...answered, ...ofChannels]) {
      if (!asked.has(key)) questions.append(field(key, channel, open[key] ?? ""))
      asked.add(key)
    }
    for (const one of questions.children) {
      const {key} = $("[data-key]", one).dataset
      one.classList.toggle("question", key in open && get(key, channel) === undefined)
    }
  }
  return made
}

export function refreshFiles() {
  const cards = $("#cards")
  const every = groups(),
    now = JSON.stringify([every, state.spare, tables().length])
  if (now !== cards.built && document.activeElement.name !== "baseline") {
    const spare =
      state.spare.length > 0 &&
      el(
        "div.card",
        state.spare.slice(0, MOST_UNFOLDED).map(x => row([x])),
        el("p.help", "Not used. A table of n and k can be a layer: search for its name in the stack."),
      )
    const empty = (state.draft.channel ?? []).map(
      (table, at) =>
        !table.series &&
        el(
          "div.card",
          el("p.fault", `Channel ${at + 1} has no series. Give a file that role, or`),
          el(
            "div.row",
            button(`remove channel ${at + 1}`, () => (removeChannel(at), changed())),
          ),
        ),
    )
    state.found = []
    if (!every.some(x => x.role === state.look.role)) state.look.role = "series"
    cards.built = now
    cards.replaceChildren(...[...empty, ...every.map(card), spare].filter(Boolean))
  }
  $$(".card").forEach(x => x.refresh?.())
}
