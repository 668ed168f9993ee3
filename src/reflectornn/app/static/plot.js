// Fills one of the server's empty Bokeh figures with lines and bands.

import {ask, el} from "./dom.js"

// Bokeh is large, so it is fetched only once the page can be used.
let loading
export const loadBokeh = () =>
  (loading ??= new Promise(onload =>
    document.head.append(el("script", {src: "../static/js/bokeh.min.js", onload})),
  ))
const COLUMNS = ["x", "y", "name", "colour", "width"]
const USUAL = 0.02,
  WILD = 3

// A detector's dead ends may hold values so wild that nothing else could be seen.
function extent(curves) {
  const all = Float64Array.from(curves.flatMap(x => x.y).filter(y => y !== null)).sort()
  const [low, high] = [USUAL, 1 - USUAL].map(share => all[Math.floor(share * all.length)]),
    reach = WILD * (high - low) || Infinity
  const ends = [Math.max(all[0], low - reach), Math.min(all.at(-1), high + reach)]
  return {ends, isCut: ends[0] > all[0] || ends[1] < all.at(-1)}
}

export function plotIn(place) {
  let embedded, before
  return async ({lines = [], bands = [], label = ""}) => {
    place.style.visibility = lines.length ? "" : "hidden"
    if (!lines.length) return
    embedded ??= Promise.all([ask("plot"), loadBokeh()]).then(([empty]) =>
      Bokeh.embed.embed_item(empty, place),
    )
    const {model} = (await embedded).roots[0]
    for (const [name, some] of Object.entries({lines, bands})) {
      const column = key =>
        some.map(x => (Array.isArray(x[key]) ? Float64Array.from(x[key], y => y ?? NaN) : x[key]))
      model.document.get_model_by_name(name).data = Object.fromEntries(COLUMNS.map(key => [key, column(key)]))
    }
    const {ends, isCut} = extent([...lines, ...bands]),
      x = lines[0].x[0]
    model.document.get_model_by_name("frame").data = {x: [x, x], y: ends}
    model.left[0].axis_label = isCut ? `${label} (some values lie off the plot)` : label
    const now = `${label} ${x} ${lines[0].x.at(-1)}`
    if (now !== before) model.reset.emit() // a zoom into other data would show nothing
    before = now
  }
}

export function legend(place, lines) {
  const colours = new Map(lines.map(x => [x.name, x.colour]))
  place.replaceChildren(
    ...[...colours].map(([name, colour]) => el("span", el("i", {style: `background: ${colour}`}), name)),
  )
}
