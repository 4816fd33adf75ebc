// Asks before a button with data-confirm acts, sends a form once on a double click, and shows its error.
"use strict";

{
  // After this long the form works again, in case the person has stopped the page from loading.
  const HELD_MS = 10_000;
  const sent = new Set();

  const check = (event) => {
    const { target: form, submitter } = event;
    if (form.getAttribute("method") !== "post") return;
    const question = submitter?.dataset.confirm;
    if (sent.has(form) || (question && !confirm(question))) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else {
      sent.add(form);
      setTimeout(() => sent.delete(form), HELD_MS);
    }
  };

  document.addEventListener("submit", check, { capture: true });
  document.addEventListener("htmx:afterRequest", ({ detail }) => sent.delete(detail.requestConfig.elt));
  addEventListener("pageshow", () => sent.clear());
}

// A refused form can lie far down its page, where nothing would show that it was refused.
addEventListener("load", () => {
  document.querySelector("form :is(.errorlist, .notice.error[role=alert])")?.scrollIntoView({ block: "center" });
});
