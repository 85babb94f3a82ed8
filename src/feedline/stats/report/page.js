const list = document.getElementById("features");
const rows = [...list.children];
const texts = rows.map((row) => `${row.dataset.name} ${row.dataset.type}`.toLowerCase());
const collator = new Intl.Collator(undefined, { numeric: true });

document.getElementById("search").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  rows.forEach((row, i) => (row.hidden = !words.every((word) => texts[i].includes(word))));
  document.getElementById("count").value = rows.filter((row) => !row.hidden).length;
});

document.getElementById("sort").addEventListener("change", ({ target: { value: key } }) => {
  const compare =
    key === "name"
      ? (a, b) => collator.compare(a.dataset.name, b.dataset.name)
      : (a, b) => (b.dataset[key] ?? 0) - (a.dataset[key] ?? 0);
  list.replaceChildren(...[...rows].sort(compare));
});
