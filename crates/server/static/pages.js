// Keeps a page fresh, and adds a few comforts. All markup comes from the server's templates, which escape users' text.

const LOG_PAUSE_MS = 500;
const RETRY_PAUSE_MS = 3000;
const PATIENCE_MS = 30_000;
const TYPING_PAUSE_MS = 150;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Says why the page no longer follows the server, or with no text that it does again.
 * @param {string} text
 * @param {string} [linkWords] Those of a link that loads the page again.
 */
function tell(text, linkWords) {
  if ((document.getElementById("connection")?.firstChild?.textContent ?? "") === text) return;
  document.getElementById("connection")?.remove();
  if (!text) return;
  const notice = Object.assign(document.createElement("p"), { id: "connection", className: "notice bad", role: "alert" });
  notice.append(text);
  if (linkWords) notice.append(" ", Object.assign(document.createElement("a"), { href: "", textContent: linkWords }));
  document.querySelector("h1")?.after(notice);
}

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
      const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
      if (response.ok) {
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        tell("");
        return page;
      }
      if (response.type === "opaqueredirect") {
        tell("Your session has ended, so this page is no longer kept up to date.", "Sign in again");
        return null;
      }
      if (response.status < 500 && response.status !== 429) {
        tell("This page is no longer kept up to date: it is gone, or you may no longer see it.", "Reload");
        return null;
      }
    } catch {
      // The server is restarting, or the network is away.
    }
    tell("The server does not answer, so this page may be out of date. It keeps trying.");
    await sleep(RETRY_PAUSE_MS);
  }
}

/**
 * Each copy of a form has a proof of its own, which is no change.
 * @param {Element} part
 */
const markupOf = (part) => part.innerHTML.replaceAll(/name="csrf" value="[^"]*"/g, "");

/** The markup of each `.live` part as the server last gave it. */
const shown = new Map([...document.querySelectorAll(".live")].map((part) => [part.id, markupOf(part)]));

/**
 * Replaces the `.live` parts that have changed. Folds stay as the reader left them, and so does the focus.
 * @param {Document} page
 */
function update(page) {
  for (const replacement of page.querySelectorAll(".live")) {
    const part = document.getElementById(replacement.id);
    if (!part || shown.get(part.id) === markupOf(replacement) || part.querySelector("input:focus")) continue;
    shown.set(part.id, markupOf(replacement));
    for (const fold of replacement.querySelectorAll("details")) {
      const old = document.getElementById(fold.id);
      if (old instanceof HTMLDetailsElement) fold.open = old.open;
    }
    const focused = part.contains(document.activeElement) ? document.activeElement : null;
    const link = focused?.getAttribute("href");
    const foldId = focused?.closest("details")?.id;
    part.replaceChildren(...replacement.childNodes);
    revealScripted();
    if (link) [...part.querySelectorAll("a")].find((it) => it.getAttribute("href") === link)?.focus();
    if (foldId) document.getElementById(foldId)?.querySelector("summary")?.focus({ preventScroll: true });
  }
}

/**
 * When and from where the page wants to be refreshed, if it does.
 * @param {Document} page
 */
const orderOf = (page) => /** @type {HTMLElement | null} */ (page.querySelector("[data-refresh]"))?.dataset;

/**
 * Brings the page up to date from `url`, unless a filter has changed its address meanwhile. Gives its next order.
 * @param {string} url
 */
async function reload(url) {
  const query = location.search;
  const page = await load(url);
  if (!page) return undefined;
  // The update moves parts out of `page`, and the order may be in one of them.
  const order = orderOf(page);
  if (query === location.search) update(page);
  return order;
}

/** Goes on for as long as the page has a `data-refresh`. An empty one stands for the page's own address. */
async function refresh() {
  let order = orderOf(document);
  while (order) {
    await sleep(Number(order.seconds) * 1000);
    order = await reload(order.refresh || location.href);
  }
}

function revealScripted() {
  for (const control of document.querySelectorAll(".scripted")) control.removeAttribute("hidden");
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
    log.append(...piece.children);
    if (isFollowing && hasNews) scrollTo(0, root.scrollHeight);
    ({ next, behind } = piece.dataset);
  }
}

// The server filters, since a page has only a few of a large plan's changes.
document.addEventListener("input", async ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.form?.dataset.filter === undefined) return;
  const text = target.value;
  await sleep(TYPING_PAUSE_MS);
  if (text !== target.value) return;
  const url = new URL(location.href);
  url.searchParams.set(target.name, text);
  url.searchParams.delete("page");
  history.replaceState(null, "", url);
  await reload(url.href);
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
revealScripted();
/** @type {HTMLElement | null} */ (document.querySelector("[role=alert]"))?.focus();
for (const log of document.querySelectorAll(".log")) {
  if (log instanceof HTMLElement) follow(log);
}
refresh();
