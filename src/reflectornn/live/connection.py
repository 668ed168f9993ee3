"""A tab that no longer hears from the server says so, and reloads once the server is back.

Bokeh would reconnect by itself, and then put a new run's data under the old run's labels.
"""

from bokeh.document import Document
from bokeh.models import CustomJS, NumericInput

BEAT_MS, SILENCE_MS = 1000, 6000
# The styles of what shows only while the tab is current, only once it is stale, and while it is connected
WHILE_CURRENT, ONCE_STALE = "display:var(--current,inline)", "display:var(--stale,none)"
FADING, WHILE_CONNECTED = {"opacity": "var(--fading, 1)"}, {"visibility": "var(--connected, visible)"}
WATCH = """
let heard = Date.now(), lost = false, asking = false
const silence = () => (lost ? Infinity : Date.now() - heard)
function show() {
    const cut = silence() > longest, stale = cut && !beacon.tags[0]
    const set = (name, holds, value) => document.documentElement.style.setProperty(name, holds ? value : "")
    set("--current", stale, "none")
    set("--stale", stale, "inline")
    set("--fading", stale, "0.4")
    set("--connected", cut, "hidden")
}
beacon.properties.tags.change.connect(() => { heard = Date.now(); show() })
beacon.document.on_event("connection_lost", () => { lost = true; show() })
setInterval(async () => {
    show()
    if (asking || silence() < 3 * longest) return
    asking = true
    const asked = fetch("static/js/bokeh.min.js", {method: "HEAD", cache: "no-store"})
    const answer = await asked.catch(() => null)
    if (answer?.ok && silence() > 3 * longest) location.reload()
    else asking = false
}, 500)
"""


class Heartbeat:
    """Sends regular beats, so a tab can tell a hung server or a lost network from an idle run."""

    def __init__(self, document: Document, beacon: NumericInput) -> None:
        """The beats travel in the tags of `beacon`, and not in a text, which Bokeh rebuilds at any change."""
        self._beacon, beacon.tags = beacon, [False, 0]
        document.config.update(reconnect_session=False, notify_connection_status=False)
        document.js_on_event(
            "document_ready", CustomJS(args={"beacon": beacon, "longest": SILENCE_MS}, code=WATCH)
        )
        document.add_periodic_callback(self._beat, BEAT_MS)

    def expect_silence(self) -> None:
        """Tell the tab that what it shows is final, so that it is not marked as stale."""
        self._beacon.tags = [True, 0]

    def _beat(self) -> None:
        has_ended, count = self._beacon.tags
        self._beacon.tags = [has_ended, count + 1]
