// Charts, the diversity dial, and keeping open screens fresh.
function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

function draw(element) {
  const chart = JSON.parse(element.dataset.chart);
  const color = colour(chart.tone ?? "accent");
  const x = chart.x.map((time) => new Date(time).toISOString().slice(0, 19));
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const fillcolor = color.replace("rgb", "rgba").replace(")", ", 0.18)");
  const band = chart.low ? [{ ...edge, y: chart.low }, { ...edge, y: chart.high, fill: "tonexty", fillcolor }] : [];
  const type = chart.bars ? "bar" : "scatter";
  const line = { x, y: chart.y, type, mode: x.length > 1 ? "lines" : "markers", marker: { color }, hoverinfo: "x+y" };
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("muted"), fixedrange: true, automargin: true, ticklabelstandoff: 6 };
  const layout = {
    margin: { t: 8, r: 8, b: 8, l: 8 },
    showlegend: false,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", color: colour("muted") },
    xaxis: { ...axis, showgrid: false, nticks: 6 },
    yaxis: { ...axis, tickformat: chart.format, rangemode: "tozero" },
  };
  Plotly.react(element, [...band, line], layout, { displayModeBar: false, responsive: true });
}

const drawAll = () => document.querySelectorAll("[data-chart]").forEach(draw);
drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);

for (const dial of document.querySelectorAll("input[type=range]")) {
  dial.addEventListener("input", () => (dial.form.querySelector("output").value = dial.value));
  dial.addEventListener("pointerup", () => dial.form.submit());
}

const seconds = Number(document.body.dataset.refresh);
if (seconds) {
  // Never under someone who is using the keyboard.
  const isIdle = () => !document.hidden && document.activeElement === document.body;
  setInterval(() => isIdle() && location.replace(location.pathname), 1000 * seconds);
}
