
// A click on a heading sorts the ranks by that column, and another click reverses them.
for (const heading of document.querySelectorAll("#ranks .headings th")) {
  heading.onclick = () => {
    const body = document.querySelector("#ranks tbody");
    const direction = (heading.direction = -(heading.direction ?? (heading.cellIndex ? 1 : -1)));
    const order = (a, b) =>
      "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
    const column = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => direction * order(a.cells[column], b.cells[column])));
  };
}
