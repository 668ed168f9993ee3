// Fills one of the server's empty Bokeh figures with lines and bands.

import {el} from "./dom.js"

// Bokeh is large, so the page is shown and can be used while it loads.
const bokeh = new Promise(onload => document.head.append(el("script", {src: "../static/js/bokeh.min.js", onload})))
const COLUMNS = ["x", "y", "name", "colour", "width"]

export function plotIn(place, empty) {
  let embedded, before
  return async ({lines = [], bands = [], label = ""}) => {
    embedded ??= bokeh.then(() => Bokeh.embed.embed_item(empty, place))
    const {model} = (await embedded).roots[0]
    for (const [name, some] of Object.entries({lines, bands})) {
      const column = key => some.map(x => (Array.isArray(x[key]) ? Float64Array.from(x[key], y => y ?? NaN) : x[key]))
      model.document.get_model_by_name(name).data = Object.fromEntries(COLUMNS.map(key => [key, column(key)]))
    }
    model.left[0].axis_label = label
    const now = `${label} ${lines[0]?.x[0]} ${lines[0]?.x.at(-1)}`
    if (now !== before) model.reset.emit() // a zoom into other data would show nothing
    before = now
  }
}

export function legend(place, lines) {
  const colours = new Map(lines.map(x => [x.name, x.colour]))
  place.replaceChildren(...[...colours].map(([name, colour]) => el("span", el("i", {style: `background: ${colour}`}), name)))
}
