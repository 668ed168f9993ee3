// A dialog that lists the folder in which the app was started.

import {$$, ask, button, dialog, el, Refusal, showing} from "./dom.js"

export const joined = (folder, name) => (folder === "." ? name : `${folder}/${name}`)
const MOST_LISTED = 2000

// `take` gets the paths that were chosen. With `only`, a pattern of names, it is one file.
export function pick(title, verb, take, only) {
  const list = el("div.listing"),
    where = el("p.help")
  const typed = el("input.wide", {
    "aria-label": "Name or pattern",
    placeholder: "or type a name, or a pattern such as flake*.txt",
  })
  let here = ".",
    last = null

  function ticked(event) {
    const boxes = $$("input", list),
      ends = [last, event.target].map(x => boxes.indexOf(x)).sort((a, b) => a - b)
    if (event.shiftKey && ends[0] >= 0)
      boxes.slice(ends[0], ends[1] + 1).forEach(x => (x.checked = event.target.checked))
    last = event.target
  }

  const box = name =>
    el("input", {
      type: only ? "radio" : "checkbox",
      name: "file",
      value: joined(here, name),
      onclick: ticked,
      "aria-label": name,
    })
  const enter = folder =>
    showing(fault, async () => {
      const {folders, files} = await ask("listing", {folder}),
        shown = files.filter(x => !only || only.test(x))
      here = folder
      where.textContent =
        (here === "." ? "" : `In ${here}. `) +
        (only ? "" : "Tick files, or a whole folder. Shift ticks a run of them.")
      list.replaceChildren(
        el(
          "div",
          here !== "." &&
            el(
              "label",
              button("↑ Up", () => enter(here.split("/").slice(0, -1).join("/") || ".")),
            ),
          folders.map(x =>
            el(
              "label",
              !only && box(x),
              button(`${x}/`, () => enter(joined(here, x))),
            ),
          ),
          shown.slice(0, MOST_LISTED).map(x => el("label", box(x), x)),
          shown.length > MOST_LISTED &&
            el("p.help", `And ${shown.length - MOST_LISTED} more. Tick their folder, or type a pattern.`),
          !shown.length && el("p.help", only ? "No experiment file is here." : "No file is here."),
        ),
      )
      if (only)
        $$("input", list)
          .slice(0, 1)
          .forEach(x => (x.checked = true))
    })
  const {fault} = dialog(title, [where, list, !only && el("div.row", typed)], verb, () => {
    const paths = [
      ...$$("input:checked", list).map(x => x.value),
      ...(typed.value.trim() ? [joined(here, typed.value.trim())] : []),
    ]
    if (!paths.length) throw new Refusal("Choose a file first.")
    return take(paths)
  })
  enter(".")
}
