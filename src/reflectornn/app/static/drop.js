// Files from outside the page. A browser tells no path, so they are known by their contents, or else copied.

import {ask, request} from "./dom.js"
import {joined} from "./picker.js"

const LARGEST = 1e8 // bytes. The server refuses more, so those are not even read.

async function digest(file) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()))
  return [...bytes].map(x => x.toString(16).padStart(2, "0")).join("")
}

// Their paths in the app's folder. `tell` gets the news.
export async function bring(files, tell) {
  const about = []
  files.sort((a, b) => a.name.localeCompare(b.name, "en", {numeric: true}))
  for (const file of files)
    about.push({name: file.name, size: file.size, sha256: file.size > LARGEST ? null : await digest(file)})
  const {folder, there} = await ask("place", {files: about}),
    paths = files.map(x => joined(folder, x.name))
  for (const [at, file] of there ? [] : files.entries()) {
    await request(`upload?name=${encodeURIComponent(paths[at])}`, "PUT", file)
    tell(`Copied ${at + 1} of ${files.length} into the folder ${folder}`)
  }
  return paths
}

// A folder that is dropped stands for the files in it.
export async function dropped(transfer) {
  const items = [...transfer.items]
    .filter(x => x.kind === "file")
    .map(x => [x.webkitGetAsEntry(), x.getAsFile()])
  const files = []
  for (const [entry, file] of items) {
    if (!entry?.isDirectory) files.push(file)
    else
      for (
        let reader = entry.createReader(), some;
        (some = await new Promise(x => reader.readEntries(x))).length;
      ) {
        for (const one of some)
          if (one.isFile && !one.name.startsWith(".")) files.push(await new Promise(x => one.file(x)))
      }
  }
  return files
}
