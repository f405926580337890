// Keeps a page fresh, and adds a few comforts. All markup comes from the server's templates, which escape users' text.

const LOG_PAUSE_MS = 500;
const RETRY_PAUSE_MS = 3000;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Asks until the server answers, and only while the page is in sight. Null once the user may no longer see it.
 * @param {string} url
 * @returns {Promise<Document | null>}
 */
async function load(url) {
  for (;;) {
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    try {
      const response = await fetch(url, { redirect: "manual" });
      if (response.ok) return new DOMParser().parseFromString(await response.text(), "text/html");
      if (response.status < 500) return null;
    } catch {
      // The server is restarting, or the network is away.
    }
    await sleep(RETRY_PAUSE_MS);
  }
}

/** Replaces each `.live` part that has changed, for as long as the page has a `data-refresh`. */
async function refresh() {
  // Each copy of a form has a proof of its own, which is no change.
  /** @type {(part: Element) => string} */
  const markupOf = (part) => part.innerHTML.replaceAll(/name="csrf" value="[^"]*"/g, "");
  /** @type {(page: Document) => Map<string, string>} */
  const partsOf = (page) => new Map([...page.querySelectorAll(".live")].map((part) => [part.id, markupOf(part)]));
  /** @type {(page: Document) => DOMStringMap | undefined} */
  const orderOf = (page) => /** @type {HTMLElement | null} */ (page.querySelector("[data-refresh]"))?.dataset;
  let [shown, order] = [partsOf(document), orderOf(document)];
  while (order?.refresh) {
    await sleep(Number(order.seconds) * 1000);
    const page = await load(order.refresh);
    if (!page) return;
    const fresh = partsOf(page);
    order = orderOf(page);
    for (const [id, markup] of fresh) {
      const [part, replacement] = [document.getElementById(id), page.getElementById(id)];
      if (!part || !replacement || shown.get(id) === markup) continue;
      const link = part.contains(document.activeElement) && document.activeElement?.getAttribute("href");
      part.replaceChildren(...replacement.childNodes);
      if (link) [...part.querySelectorAll("a")].find((it) => it.getAttribute("href") === link)?.focus();
    }
    shown = fresh;
  }
}

/**
 * Appends the pieces of a log as they come.
 * @param {HTMLElement} log
 */
async function follow(log) {
  let { next, behind } = log.dataset;
  while (next) {
    if (!behind) await sleep(LOG_PAUSE_MS);
    // The apply's log is hidden until the run is confirmed.
    if (!behind && !log.offsetParent) continue;
    const piece = /** @type {HTMLElement | null | undefined} */ ((await load(next))?.querySelector(".log"));
    if (!piece) return;
    const root = document.documentElement;
    const isFollowing = !behind && scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 80;
    const hasNews = piece.childElementCount > 0;
    filter(piece, log.closest("section")?.querySelector("input")?.value ?? "");
    log.append(...piece.children);
    if (isFollowing && hasNews) scrollTo(0, root.scrollHeight);
    ({ next, behind } = piece.dataset);
  }
}

/**
 * @param {Element} place
 * @param {string} text
 */
function filter(place, text) {
  for (const change of place.querySelectorAll("details")) {
    change.hidden = !change.firstElementChild?.textContent?.toLowerCase().includes(text.toLowerCase());
  }
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && "filter" in target.dataset) {
    filter(target.closest("section") ?? document.body, target.value);
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { unfold, copy } = target.dataset;
  if (unfold) {
    for (const change of target.closest("section")?.querySelectorAll("details") ?? []) change.open = unfold === "yes";
  } else if (copy) {
    await navigator.clipboard.writeText(document.getElementById(copy)?.textContent ?? "");
    target.textContent = "Copied";
  }
});

document.addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// After a form was posted, a reload shows the page and does not post it again.
history.replaceState(null, "", `${document.body.dataset.here}${location.hash}`);
for (const control of document.querySelectorAll(".scripted")) control.removeAttribute("hidden");
/** @type {HTMLElement | null} */ (document.querySelector("[role=alert]"))?.focus();
for (const log of document.querySelectorAll(".log")) {
  if (log instanceof HTMLElement) follow(log);
}
refresh();
