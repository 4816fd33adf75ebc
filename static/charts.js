// Draws each .plot from the figure inside it, and turns points into links and comparisons.
"use strict";

{
  const figures = new Map();
  const touch = matchMedia("(pointer: coarse)").matches;
  const project = () => document.querySelector("#page").dataset.project;

  // Figures name their colours as CSS variables, which Plotly cannot read.
  const colours = new Map();
  const colour = (value) => {
    if (typeof value !== "string" || !value.startsWith("var(")) return value;
    if (!colours.has(value)) {
      const probe = document.body.appendChild(document.createElement("i"));
      probe.style.color = value;
      colours.set(value, getComputedStyle(probe).color);
      probe.remove();
    }
    return colours.get(value);
  };
  const coloured = (key, value) => {
    if (!/colors?$/.test(key)) return value;
    return Array.isArray(value) ? value.map(colour) : colour(value);
  };

  const themed = (layout) => {
    const line = colour("var(--line)");
    const axis = { gridcolor: line, linecolor: line, zerolinecolor: colour("var(--edge)"), automargin: true };
    const family = getComputedStyle(document.body).fontFamily;
    return {
      ...layout,
      font: { family, size: 11, color: colour("var(--muted)") },
      xaxis: { ...axis, ticklabelstandoff: 5, ...layout.xaxis },
      yaxis: { ...axis, ticklabelstandoff: 6, showline: false, fixedrange: true, ...layout.yaxis },
      margin: { t: 8, r: 12, b: 24, l: 8, ...layout.margin },
      hovermode: "closest",
      hoverdistance: 40,
      hoverlabel: {
        align: "left",
        bgcolor: colour("var(--surface)"),
        bordercolor: colour("var(--edge)"),
        font: { family, size: 12, color: colour("var(--text)") },
      },
      dragmode: layout.meta?.commits && !touch ? "select" : false,
      selectdirection: "h",
      showlegend: false,
      bargap: 0.3,
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
    };
  };

  const address = (path, query) => {
    const given = Object.entries(query).filter(([, value]) => value);
    return `${project()}${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
  };
  const comparison = (...picks) => {
    const [base, head] = picks.sort((one, other) => one.position - other.position);
    return address("compare/", { series: head.series ?? base.series, base: base.sha, head: head.sha });
  };

  let picked = null;
  const pick = (commit) => {
    picked = { ...commit, note: toast(`Picked ${commit.sha.slice(0, 7)}. Choose another point to compare with it.`) };
  };

  const listen = (plot, { commits, zoom: zoomable, filters }) => {
    const commitOf = ({ customdata: position, data }) => ({ position, sha: commits[position][0], series: data.meta?.series });
    plot.on("plotly_click", ({ points: [point], event }) => {
      const commit = commitOf(point);
      // The mark of a paired run links to its comparison.
      const paired = point.data.meta?.links?.[point.pointNumber];
      const target = paired ? `${paired}&series=${commit.series}` : address(`commits/${commit.sha}/`, { series: commit.series });
      // Closing the toast drops the pick.
      if (picked?.note.isConnected && picked.sha !== commit.sha) {
        location.href = comparison(picked, commit);
      } else if (event.shiftKey) {
        pick(commit);
      } else if (tapped) {
        // A finger cannot hover, so a tap only shows the value.
        const lines = [...plot.querySelectorAll(".hovertext .line")].map((line) => line.textContent);
        Plotly.Fx.unhover(plot);
        toast(lines.join("\n"), [[paired ? "Comparison" : "Commit", target], ["Compare with…", () => pick(commit)]]);
      } else {
        location.href = target;
      }
    });
    plot.on("plotly_selected", (selection) => {
      const inside = (selection?.points ?? []).filter((point) => Number.isFinite(point.customdata)).map(commitOf);
      inside.sort((one, other) => one.position - other.position);
      const [first, last] = [inside[0], inside.at(-1)];
      if (!(first?.position < last?.position)) return;
      // Trends keeps its filters. From another page, the zoom is on this chart's series.
      const zoom = new URLSearchParams(location.pathname.endsWith("/trends/") ? location.search : filters);
      // A release off the default branch lies between two positions, and belongs to the first.
      zoom.set("from", Math.floor(first.position));
      zoom.set("to", Math.floor(last.position));
      toast(`${first.sha.slice(0, 7)} to ${last.sha.slice(0, 7)}`, [
        ["Compare", comparison(first, last)],
        ...(zoomable ? [["Zoom in", `${project()}trends/?${zoom}`]] : []),
      ]);
    });
    plot.on("plotly_deselect", () => picked?.note.isConnected || toast(""));
  };

  // The legend entries that are switched off. They stay off when a filter replaces their chart.
  const hidden = new Set();
  const entry = (key) => {
    const [title, subtitle] = key.closest(".chart").querySelector("figcaption span").children;
    return [title.textContent, subtitle.textContent.split(" · ")[0], key.dataset.group].join("\n");
  };

  // Hides the lines that the legend has switched off, and fits the axis to the rest.
  const applyLegend = (plot, data, layout) => {
    const keys = [...plot.parentNode.querySelectorAll("[data-group]")];
    for (const key of keys) key.ariaPressed = String(!hidden.has(entry(key)));
    const off = keys.filter((key) => hidden.has(entry(key))).map((key) => key.dataset.group);
    for (const trace of data) trace.visible = !off.includes(trace.legendgroup ?? trace.name);
    const ends = Object.entries(layout.meta?.ranges ?? {}).flatMap(([group, range]) => (off.includes(group) ? [] : range));
    if (off.length && ends.length) layout.yaxis.range = [Math.min(...ends), Math.max(...ends)];
  };

  const draw = async (plot) => {
    if (!figures.has(plot)) figures.set(plot, plot.querySelector("script").textContent);
    const { data, layout } = JSON.parse(figures.get(plot), coloured);
    const commits = layout.meta?.commits;
    for (const trace of commits ? data : []) {
      if (trace.customdata) trace.hovertext = trace.customdata.map((at) => commits[at]?.[1]);
    }
    applyLegend(plot, data, layout);
    const config = { displayModeBar: false, showSendToCloud: false, showTips: false };
    await Plotly.newPlot(plot, data, themed(layout), config);
    if (commits) listen(plot, layout.meta);
    plot.dataset.drawn = "";
    sizes.observe(plot);
    performance.mark("chart drawn");
  };

  const sizes = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const drawn = target.querySelector(".main-svg");
      const fits = drawn?.clientWidth === target.clientWidth && drawn.clientHeight === target.clientHeight;
      if (target.isConnected && !fits) Plotly.Plots.resize(target);
    }
  });

  // One at a time, so that the first shows before the rest are drawn.
  const drawAll = async (again) => {
    for (const plot of document.querySelectorAll(".plot")) {
      if (!plot.isConnected || (figures.has(plot) && !again)) continue;
      await draw(plot);
      await new Promise((next) => setTimeout(next));
    }
  };

  let tapped = false;
  document.addEventListener("pointerdown", ({ pointerType }) => (tapped = pointerType !== "mouse"), true);
  document.addEventListener("click", ({ target }) => {
    const chart = target.closest(".chart");
    if (target.matches("[data-group]")) {
      if (!hidden.delete(entry(target))) hidden.add(entry(target));
      draw(chart.querySelector(".plot"));
    } else if (target.matches("[data-enlarge]")) {
      target.textContent = chart.classList.toggle("large") ? "Shrink" : "Enlarge";
      chart.scrollIntoView({ block: "nearest" });
    }
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && toast(""));
  document.addEventListener("pacewatch:theme", () => {
    colours.clear();
    drawAll(true);
  });
  document.addEventListener("htmx:afterSwap", () => {
    for (const plot of figures.keys()) {
      if (plot.isConnected) continue;
      sizes.unobserve(plot);
      Plotly.purge(plot);
      figures.delete(plot);
    }
    drawAll(false);
  });
  drawAll(false);
}
