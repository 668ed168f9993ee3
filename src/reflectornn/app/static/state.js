// What is being edited. `draft` has the keys of an experiment file, and their values as they were typed.

export const state = {
  draft: {},
  spare: [], // files that were chosen, and have no role
  look: {channel: 0, role: "series", part: 0, state: null, trial: ""}, // what the preview shows
  fields: {},
  found: [], // for each channel: its faults, what was read, and what to ask
  span: null, // of the spectra, in nm
}

const listeners = []
export const onChange = listener => listeners.push(listener)
export const changed = () => listeners.forEach(listener => listener())

export const tables = () => state.draft.channel ?? [state.draft]
const holder = (key, channel) => (state.fields[key].shared ? state.draft : (tables()[channel] ?? {}))
export const get = (key, channel = state.look.channel) => holder(key, channel)[key]

export function put(key, value, channel = state.look.channel) {
  if (value === undefined || value.length === 0) delete holder(key, channel)[key]
  else holder(key, channel)[key] = value
}

export function replaceDraft(draft) {
  Object.assign(state, {draft: structuredClone(draft), spare: [], found: []})
  Object.assign(state.look, {channel: 0, role: "series", part: 0, state: null})
  changed()
}

// It starts with the first one's stack and objective, and returns its number.
export function addChannel() {
  const {draft, fields} = state
  if (!draft.channel) {
    const own = Object.entries(draft).filter(([key]) => !fields[key].shared)
    own.forEach(([key]) => delete draft[key])
    draft.channel = [Object.fromEntries(own)]
  }
  const alike = Object.entries(draft.channel[0]).filter(([key]) => ["stack", "na"].includes(key))
  return draft.channel.push(Object.fromEntries(alike)) - 1
}

// The files that it still has are kept, with no role.
export function removeChannel(at) {
  const {draft, fields} = state,
    [gone] = draft.channel.splice(at, 1)
  state.spare.push(
    ...Object.keys(gone)
      .filter(key => fields[key].role)
      .flatMap(key => gone[key]),
  )
  if (draft.channel.length === 1) {
    Object.assign(draft, draft.channel[0])
    delete draft.channel
  }
  state.look.channel = 0
}
