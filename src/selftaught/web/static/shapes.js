// Masks, polygons and strokes: their text, and drawing them. io/annotations/shapes.py has the forms.
// A shape is [x, y, width, height, text].

const UNIT = 10000;
const MOST_POINTS = 2000; // of a stroke, which must fit into a spreadsheet's cell
const paths = new Map(); // by shape, since every change draws all cards again

export const isStroke = ({ shape }) => shape[4]?.startsWith("stroke") ?? false;

/** Returns the shape of a stroke along some points, in a picture of this height and width. */
export function strokeShape(path, radius, [height, width]) {
  const stride = Math.ceil(path.length / MOST_POINTS);
  const points = path.filter((_, index) => index % stride === 0);
  const [[left, across], [top, down]] = [width, height].map((length, axis) => {
    const values = points.map((point) => point[axis]);
    const start = Math.min(Math.floor(Math.min(...values)), length - 1);
    return [start, Math.max(1, Math.ceil(Math.max(...values)) - start)];
  });
  const numbers = [radius / across, ...points.flatMap(([x, y]) => [(x - left) / across, (y - top) / down])];
  return [left, top, across, down, `stroke ${numbers.map((share) => Math.round(UNIT * share)).join(" ")}`];
}

/** Returns a shape's {path}, in the picture's pixels. A stroke also has a `width`. */
export function outlineOf(shape) {
  const key = String(shape);
  if (paths.size > 20000) paths.clear();
  if (!paths.has(key)) paths.set(key, parsed(shape));
  return paths.get(key);
}

function parsed([left, top, across, down, text]) {
  const path = new Path2D();
  const kind = text.split(" ", 1)[0];
  const parts = text.slice(kind.length).split("/").map((part) => part.trim().split(" ").map(Number));
  const [first, ...rest] = parts[0];
  const trace = (numbers) => {
    const at = (index) => [left + across * numbers[index] / UNIT, top + down * numbers[index + 1] / UNIT];
    path.moveTo(...at(0));
    for (let index = 0; index < numbers.length; index += 2) path.lineTo(...at(index));
  };
  if (kind === "stroke") {
    trace(rest);
    path.lineTo(left + across * rest.at(-2) / UNIT + 0.01, top + down * rest.at(-1) / UNIT); // a dot has no length
    return { path, width: 2 * across * first / UNIT };
  }
  if (kind === "polygon") {
    parts.forEach(trace);
    return { path };
  }
  const [cellWidth, cellHeight] = [across / first, down * first / rest.reduce((sum, run) => sum + run)];
  let cell = 0;
  rest.forEach((run, index) => {
    for (const end = cell + run; cell < end;) {
      const [row, column] = [Math.floor(cell / first), cell % first];
      const length = Math.min(end - cell, first - column);
      if (index % 2) path.rect(left + column * cellWidth, top + row * cellHeight, length * cellWidth, cellHeight);
      cell += length;
    }
  });
  return { path };
}
