"use strict";

function draw(plot) {
  const figure = JSON.parse(plot.querySelector("script").textContent);
  const style = getComputedStyle(plot);
  const grid = { gridcolor: style.getPropertyValue("--line"), automargin: true };
  const layout = {
    ...figure.layout,
    xaxis: { ...figure.layout.xaxis, ...grid },
    yaxis: { ...figure.layout.yaxis, ...grid, zerolinecolor: grid.gridcolor },
    font: { family: style.fontFamily, color: style.getPropertyValue("--muted") },
    legend: { orientation: "h" },
    margin: { t: 10, r: 10, b: 30, l: 40 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
  };
  const config = { displayModeBar: false, showSendToCloud: false, responsive: true };
  Plotly.newPlot(plot, figure.data, layout, config).then(() => {
    plot.on("plotly_click", (event) => {
      location.href = plot.dataset.commitUrl + event.points[0].customdata;
    });
  });
}

document.querySelectorAll(".plot").forEach(draw);
