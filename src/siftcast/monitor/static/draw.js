// Draws every chart from the figure that its element carries. One in a closed section waits until that is opened.
const touch = matchMedia("(pointer: coarse)").matches;
function draw() {
  for (const element of document.querySelectorAll("[data-figure]:not(.js-plotly-plot, details:not([open]) *)")) {
    const { data, layout } = JSON.parse(element.dataset.figure);
    // On a phone, a drag must scroll the page and not zoom the chart.
    if (touch) layout.dragmode = false;
    element.style.height = `${layout.height}px`;
    Plotly.newPlot(element, data, layout, { responsive: true, displayModeBar: false, showTips: false });
  }
}
draw();
document.addEventListener("toggle", draw, true);
