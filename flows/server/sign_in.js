// Prefect's UI keeps the password in localStorage, and a browser sends none when it follows a link.
// So this asks for the same address again, with that password, and shows or saves the answer.
const KEY = "prefect-password";
const say = (text) => document.body.replaceChildren(text);

async function load(address, save) {
  const password = localStorage.getItem(KEY);
  if (!password) return;
  const answer = await fetch(address, { headers: { Authorization: `Basic ${password}` } });
  if (answer.status === 401) {
    document.querySelector("form p")?.replaceChildren("That password is wrong.");
  } else if (!answer.ok && answer.status !== 410) {
    say(await answer.text());
  } else if (save || !answer.headers.get("Content-Type").startsWith("text/html")) {
    const link = document.createElement("a");
    link.download = decodeURIComponent(answer.headers.get("Content-Disposition").split("''")[1]);
    link.href = URL.createObjectURL(await answer.blob());
    link.click();
    if (!save) say(`Saved ${link.download}.`);
  } else {
    // Scripts in this text do not run, and the page's policy allows no other than this one.
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    page.querySelectorAll("meta[http-equiv]").forEach((meta) => meta.remove());
    document.documentElement.replaceWith(page.documentElement);
  }
}

async function start() {
  document.querySelector("form").hidden = true;
  await load(location.href);
  document.querySelector("form")?.removeAttribute("hidden");
  document.querySelector("#wait")?.remove();
}

document.addEventListener("click", (event) => {
  if (!event.target.matches("a[download]") || event.target.origin !== location.origin) return;
  event.preventDefault();
  load(event.target.href, true);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const bytes = new TextEncoder().encode(event.target.password.value.trim());
  localStorage.setItem(KEY, btoa(String.fromCharCode(...bytes)));
  start();
});

start();
