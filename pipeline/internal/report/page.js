"use strict";
// Text from the data only ever goes into textContent or onto a canvas.
const byId = id => document.getElementById(id);

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

const fixed = places => {
  const format = new Intl.NumberFormat("en", { minimumFractionDigits: places, maximumFractionDigits: places });
  return x => x === null ? "–" : format.format(x);
};
const whole = fixed(0), tenths = fixed(1), percent = x => whole(100 * x) + "%";
const place = (lat, lon, places) => `${lat.toFixed(places)}, ${lon.toFixed(places)}`;

// table draws rows that can be sorted and searched. A column is a title, a key and, for numbers, a format.
function table(parent, columns, rows, { searched, onClick } = {}) {
  const mostShown = 200;
  const search = searched && Object.assign(add(parent, "input"), { type: "search", placeholder: "Search", ariaLabel: "Search", oninput: draw });
  const grid = add(add(parent, "div", undefined, "scroll tall"), "table");
  const head = add(add(grid, "thead"), "tr"), body = add(grid, "tbody"), note = add(parent, "div", "", "note");
  let order;
  for (const [title, key, format] of columns) {
    const cell = add(head, "th", undefined, format ? "" : "text");
    add(cell, "button", title).onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      order = (a, b) => (a[key] === null) - (b[key] === null) || sign * (format ? a[key] - b[key] : a[key].localeCompare(b[key], "en", { numeric: true }));
      draw();
    };
  }
  function draw() {
    const wanted = search && search.value.trim().toLowerCase();
    const found = wanted ? searched.filter(row => columns.some(([, key, format]) => !format && row[key].toLowerCase().includes(wanted))) : [...rows];
    if (order) found.sort(order);
    body.replaceChildren();
    for (const row of found.slice(0, mostShown)) {
      const line = add(body, "tr");
      for (const [, key, format] of columns) add(line, "td", format ? format(row[key]) : row[key] || "–", format ? "" : "text");
      if (onClick) line.onclick = () => onClick(row);
    }
    note.textContent = found.length > mostShown ? `The first ${mostShown} of ${whole(found.length)}. Search or sort for others.` : found.length ? "" : "Nothing matches.";
  }
  draw();
  return other => { rows = other; draw(); };
}

function press(button) {
  for (const other of button.parentNode.children) other.ariaPressed = String(other === button);
}

function drawClusters() {
  const others = ["#3b7dbf", "#8a63b8", "#d99a1e", "#2aa1a8", "#a8683c", "#c75ba0", "#6b7f2a"], colours = {};
  let next = 0;
  for (const row of document.querySelectorAll("[data-cluster]")) {
    const colour = { "Risk: Congested": "#d1442f", "Good: Efficient": "#23915a" }[row.dataset.label] ?? others[next++ % others.length];
    colours[row.dataset.cluster] = row.querySelector("i").style.background = colour;
  }
  const rows = data.Sample.filter(row => row.Moving !== null), colourOf = row => colours[row.Cluster] ?? "#9aa5b1";
  new Chart(byId("scatter"), {
    type: "scatter",
    data: { datasets: [{
      data: rows.map(row => ({ x: row.Km, y: row.Moving })), pointRadius: rows.length > 600 ? 2.2 : 4, clip: 6,
      pointBorderColor: rows.map(colourOf), pointBackgroundColor: rows.map(row => colourOf(row) + "b0"),
    }] },
    options: {
      scales: { x: { min: 0, title: { display: true, text: "distance, km" } }, y: { min: 0, title: { display: true, text: "speed under way, km/h" } } },
      plugins: { tooltip: { displayColors: false, filter: (_, i) => i < 3, callbacks: { label: ({ dataIndex }) => {
        const row = rows[dataIndex];
        return `${row.ID}: ${tenths(row.Km)} km at ${tenths(row.Moving)} km/h, parked ${percent(row.Stopped)}`;
      } } } },
    },
  });
}

// areasOf gathers cells that lie near each other, the busiest first.
function areasOf(cells) {
  const areas = [], reach = Math.max(1.5, 30 * data.CellSize[0]);
  for (const [lat, lon, , steps] of [...cells].sort((a, b) => b[3] - a[3])) {
    let area = areas.find(a => Math.abs(a.lat - lat) < reach && Math.abs(a.lon - lon) < reach);
    if (!area) areas.push(area = { lat, lon, steps: 0, bounds: L.latLngBounds([[lat, lon]]) });
    area.steps += steps;
    area.bounds.extend([lat, lon]).extend([lat + data.CellSize[0], lon + data.CellSize[1]]);
  }
  return areas.sort((a, b) => b.steps - a.steps);
}

function drawMap() {
  const map = L.map("map", { preferCanvas: true, scrollWheelZoom: false, zoomSnap: 0.25, maxZoom: 18 });
  map.attributionControl.setPrefix(false);
  L.control.scale({ imperial: false }).addTo(map);
  data.Cells = data.Cells.map(([south, west, kmh, steps, stuck]) => [south / 1e6, west / 1e6, kmh / 10, steps, stuck / 100]);
  const areas = areasOf(data.Cells), all = areas.reduce((sum, a) => sum.extend(a.bounds), L.latLngBounds([]));
  const show = bounds => map.fitBounds(bounds, { padding: [16, 16], maxZoom: 16, animate: false });
  show(areas.length > 6 ? all : areas[0].bounds);
  if (areas.length > 1) {
    [...areas.slice(0, 6), { bounds: all }].forEach((area, i, shown) => {
      const button = add(byId("areas"), "button", area.steps ? "Near " + place(area.lat, area.lon, 1) : "Everywhere");
      button.onclick = () => { press(button); show(area.bounds); };
      if (i === (areas.length > 6 ? shown.length - 1 : 0)) press(button);
    });
  }

  const colours = ["#b2182b", "#ef8a47", "#e6c85c", "#74add1", "#2c62a6"], limits = [0.5, 0.8, 1.1, 1.5].map(share => share * data.Speed);
  const speed = data.Speed < 10 ? tenths : whole;
  colours.forEach((colour, i) => {
    const item = add(byId("legend"), "span");
    add(item, "i").style.background = colour;
    item.append(i === 0 ? `under ${speed(limits[0])} km/h` : i === limits.length ? `over ${speed(limits[i - 1])}` : `${speed(limits[i - 1])} to ${speed(limits[i])}`);
  });
  const [height, width] = data.CellSize;
  const cells = L.featureGroup(data.Cells.map(cell => {
    const [south, west, kmh, steps] = cell, color = colours[limits.filter(limit => kmh >= limit).length], opacity = steps < 3 ? 0.45 : 0.9;
    return L.rectangle([[south, west], [south + height, west + width]], { cell, color, opacity, fillOpacity: opacity, weight: 1, smoothFactor: 0 });
  })).bindPopup(({ options: { cell } }) => `${tenths(cell[2])} km/h over ${whole(cell[3])} steps, ${percent(cell[4])} of them in halts`).addTo(map);
  const keepVisible = () => cells.setStyle({ weight: Math.max(1, Math.min(3.5, 3000 / data.Cells.length + 1) - width * 2 ** map.getZoom() * 256 / 360) });
  map.on("zoomend", keepVisible);
  keepVisible();

  const jams = (data.Jams ?? []).map((jam, i) => ({ ...jam, Rank: i + 1, Place: place(jam.Lat, jam.Lon, 4) }));
  for (const jam of jams) {
    L.marker([jam.Lat, jam.Lon], { zIndexOffset: -100 * jam.Rank, interactive: false, icon: L.divIcon({ className: "pin", html: String(jam.Rank), iconSize: [22, 22], iconAnchor: [-1, 23] }) }).addTo(map);
  }
  if (jams.length) {
    table(byId("jams"), [["#", "Rank", whole], ["Place", "Place"], ["Hour", "Hour", whole], ["km/h", "Speed", tenths], ["At best", "FreeSpeed", tenths], ["Minutes lost", "LostMinutes", whole]], jams, {
      onClick: jam => { show(L.latLng(jam.Lat, jam.Lon).toBounds(20 * 111e3 * height)); byId("map").scrollIntoView({ block: "center" }); },
    });
  }
  const streets = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", { opacity: 0.6, attribution: '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors' });
  byId("basemap").onclick = ({ target }) => {
    target.ariaPressed = String(!map.hasLayer(streets));
    map.hasLayer(streets) ? streets.remove() : streets.addTo(map);
  };

  new Chart(byId("hours"), {
    type: "bar",
    data: { labels: data.Hours.map((_, hour) => String(hour).padStart(2, "0")), datasets: [{ data: data.Hours, backgroundColor: "#3b7dbf" }] },
    options: { scales: { x: { grid: { display: false }, ticks: { maxRotation: 0 } }, y: { title: { display: true, text: "km/h when not parked" } } } },
  });
}

function drawTables() {
  table(byId("cities"), [
    ["City", "City"], ["Vehicles", "Rows", whole], ["Labelled congested", "Congested", whole], ["km", "Km", tenths],
    ["km/h without stops", "Moving", tenths], ["Time parked", "Stopped", percent], ["Fixes", "Fixes", whole],
  ], data.Cities, { searched: data.Cities.length > 1 && data.Cities });
  const all = [...data.Worst, ...data.Best, ...data.Sample], known = new Map(all.map(row => [JSON.stringify(row), row]));
  const showList = table(byId("vehicles"), [
    ["Vehicle", "ID"], ["City", "City"], ["Label", "Label"], ["Score", "Score", whole], ["km", "Km", tenths],
    ["km/h with stops", "Speed", tenths], ["km/h without", "Moving", tenths], ["Time parked", "Stopped", percent], ["Halts", "Stuck", whole],
  ], data.Worst, { searched: [...known.values()] });
  for (const button of byId("lists").children) button.onclick = () => { press(button); showList(data[button.dataset.list]); };
}

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#5b6875", borderColor: "#e9edf1" });
Chart.defaults.plugins.legend.display = false;
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
drawClusters();
if (data.Cells) drawMap();
drawTables();
