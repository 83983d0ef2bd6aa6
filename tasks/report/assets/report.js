"use strict";

const AXIS = {
  gridcolor: "#eceff3",
  zeroline: false,
  automargin: true,
  ticks: "",
  ticklabelstandoff: 4,
  exponentformat: "SI",
  minexponent: 4,
  minorloglabels: "complete",
};
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: "#52606d" },
  margin: { l: 36, r: 12, t: 10, b: 30 },
  hovermode: "closest",
  hoverlabel: { namelength: -1 },
  showlegend: false,
};
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};

async function loadPlotly() {
  const text = atob(document.getElementById("plotly").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
  const script = document.createElement("script");
  script.textContent = await new Response(stream).text();
  document.head.append(script);
}

function draw(chart) {
  const script = chart.querySelector("script");
  const { data, layout } = JSON.parse(script.textContent);
  script.remove();
  for (const name of new Set(["xaxis", "yaxis", ...Object.keys(layout)])) {
    if (!/^[xy]axis/.test(name)) continue;
    const { title, ...own } = layout[name] ?? {};
    layout[name] = { ...AXIS, ...own, title: { text: title, standoff: 8, font: { size: 12 } } };
  }
  return Plotly.newPlot(chart, data, { ...LAYOUT, ...layout }, CONFIG);
}

// A chart inside a closed fold has no size yet, so it waits until that is opened.
async function drawVisible() {
  for (const chart of document.querySelectorAll(".chart")) {
    if (chart.closest("details:not([open])") || !chart.querySelector("script")) continue;
    await draw(chart);
    await new Promise((painted) => setTimeout(painted));
  }
}

async function start() {
  if (document.querySelector(".chart")) {
    await loadPlotly();
    document.addEventListener("toggle", drawVisible, true);
    await drawVisible();
  }
  document.body.classList.add("drawn");
}

start();
