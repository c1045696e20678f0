const PRINT_DPI = 300;

function svgText(svg) {
  return `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(svg)}`;
}

async function pngOf(svg) {
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svgText(svg))}`;
  await image.decode();
  const { width, height } = svg.viewBox.baseVal; // in points
  const canvas = element("canvas");
  [canvas.width, canvas.height] = [width, height].map((size) => (size * PRINT_DPI) / 72);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

for (const button of all(".downloads button")) {
  button.addEventListener("click", async () => {
    const figure = button.closest("figure");
    const [svg, kind] = [figure.querySelector("svg"), button.dataset.kind];
    const file = kind === "png" ? await pngOf(svg) : new Blob([svgText(svg)], { type: "image/svg+xml" });
    const link = { href: URL.createObjectURL(file), download: `${figure.dataset.name}.${kind}` };
    Object.assign(element("a"), link).click();
  });
}
