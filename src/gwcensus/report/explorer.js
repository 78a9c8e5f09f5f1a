// Sums each draw's rate over the chosen mass bins, and draws the other axes' medians and 90% bands.
(() => {
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const [low, high] = ["low", "high"].map((end) => document.getElementById(`mass-${end}`));
  const [width, height, left, bottom] = [300, 190, 36, 36];
  const short = (value) => String(Number(value.toPrecision(3)));
  const band = (values) => {
    const sorted = Float64Array.from(values).sort();
    return [0.05, 0.5, 0.95].map((p) => sorted[Math.round(p * (sorted.length - 1))]);
  };
  const add = (parent, tag, attributes, text = "") => {
    const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    node.textContent = text;
    return node;
  };
  for (const axis of data.axes) {
    axis.values = new Float32Array(Uint8Array.from(atob(axis.rates), (c) => c.charCodeAt(0)).buffer);
    const box = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": axis.name };
    axis.svg = add(document.getElementById("explorer-plots"), "svg", box);
  }

  function draw(axis, first, last) {
    const { edges, svg } = axis;
    const bins = edges.length - 1;
    const totals = [];
    const densities = edges.slice(1).map(() => []);
    for (let d = 0; d < data.draws; d++) {
      const sums = new Float64Array(bins);
      for (let m = first; m < last; m++) {
        for (let b = 0; b < bins; b++) sums[b] += axis.values[(d * (data.masses.length - 1) + m) * bins + b];
      }
      totals.push(sums.reduce((a, b) => a + b));
      sums.forEach((sum, b) => densities[b].push(sum / (totals[d] || 1) / (edges[b + 1] - edges[b])));
    }
    const bands = densities.map(band);
    const top = Math.max(...bands.map((b) => b[2])) || 1;
    const scale = axis.name === "mass_2" ? Math.log : Number;
    const x = (v) => left + ((width - left - 14) * (scale(v) - scale(edges[0]))) / (scale(edges[bins]) - scale(edges[0]));
    const y = (v) => 8 + (height - bottom - 8) * (1 - v / top);
    const steps = (k) => bands.flatMap((b, i) => [`${x(edges[i])},${y(b[k])}`, `${x(edges[i + 1])},${y(b[k])}`]);
    svg.replaceChildren();
    add(svg, "polygon", { points: [...steps(2), ...steps(0).reverse()].join(" "), fill: "#0072b2", opacity: 0.25 });
    add(svg, "polyline", { class: "median", points: steps(1).join(" "), fill: "none", stroke: "#0072b2", "stroke-width": 2 });
    add(svg, "path", { d: `M${left},8V${y(0)}H${width - 14}`, fill: "none", stroke: "#555" });
    for (const edge of new Set([edges[0], edges[bins >> 1], edges[bins]])) {
      add(svg, "text", { x: x(edge), y: height - 21, "text-anchor": "middle" }, short(edge));
    }
    for (const value of [0, top]) add(svg, "text", { x: left - 4, y: y(value) + 4, "text-anchor": "end" }, short(value));
    add(svg, "text", { x: (width + left) / 2, y: height - 4, "text-anchor": "middle" }, axis.name);
    return band(totals);
  }

  function update(event) {
    if (+low.value >= +high.value) {
      if (event.target === low) high.value = +low.value + 1;
      else low.value = high.value - 1;
    }
    const [rate] = data.axes.map((axis) => draw(axis, +low.value, +high.value));
    document.getElementById("explorer-rate").textContent =
      `${short(data.masses[low.value])} to ${short(data.masses[high.value])} solar masses: ` +
      `rate ${short(rate[1])} (${short(rate[0])} to ${short(rate[2])}) Gpc^-3 yr^-1 at z = 0`;
  }
  [low, high].forEach((slider) => slider.addEventListener("input", update));
  update({});
})();
