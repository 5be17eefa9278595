// Greedy placement of labels without overlaps.

const CELL_PIXELS = 40; // A box is tested only against the boxes in the grid cells that it covers.

const boxesOverlap = (first, second) =>
  first.left < second.left + second.width &&
  second.left < first.left + first.width &&
  first.top < second.top + second.height &&
  second.top < first.top + first.height;

class SpatialGrid {
  #cells = new Map();

  add(box) {
    this.#someCell(box, (key) => void (this.#cells.get(key)?.push(box) ?? this.#cells.set(key, [box])));
  }

  intersects(box) {
    return this.#someCell(box, (key) => this.#cells.get(key)?.some((other) => boxesOverlap(box, other)));
  }

  #someCell({ left, top, width, height }, test) {
    for (let column = (left / CELL_PIXELS) | 0; column * CELL_PIXELS <= left + width; column++) {
      for (let row = (top / CELL_PIXELS) | 0; row * CELL_PIXELS <= top + height; row++)
        if (test(column * 16384 + row)) return true;
    }
    return false;
  }
}

/**
 * Place each label at the first free position around its dot. A label without a free position is omitted.
 * @param {{x, y, radius, width, height}[]} marks In pixels, by descending priority.
 * @param {{width, height}} bounds The area that contains all labels.
 * @param {object[]} obstacles Dots that labels avoid, in addition to those of labelled marks.
 * @param {Set<object>} required Marks whose labels may cover dots as a last resort, except fixed or bold obstacles.
 * @returns {{left, top, width, height, mark}[]}
 */
export function placeLabels(marks, bounds, obstacles, required) {
  const [occupied, reserved, placed] = [new SpatialGrid(), new SpatialGrid(), []];
  const getDotBox = ({ x, y, radius }) => ({
    left: x - radius,
    top: y - radius,
    width: 2 * radius,
    height: 2 * radius,
  });
  const isInside = ({ left, top, width, height }) =>
    left >= 0 && top >= 0 && left + width <= bounds.width && top + height <= bounds.height;
  for (const mark of obstacles) {
    occupied.add(getDotBox(mark));
    if (mark.isFixed || mark.isBold) reserved.add(getDotBox(mark));
  }
  const obstacleSet = new Set(obstacles);
  for (const mark of marks) {
    const { x, y, width, height } = mark;
    if (!obstacleSet.has(mark) && occupied.intersects(getDotBox(mark))) continue;
    const gap = mark.radius + 0.5;
    const [before, after, above, below] = [x - gap - width, x + gap, y - gap - height, y + gap];
    const [centre, middle] = [x - width / 2, y - height / 2];
    const positions = [
      [after, middle],
      [before, middle],
      [centre, above],
      [centre, below],
      [x, above],
      [x - width, below],
      [x, below],
      [x - width, above],
    ];
    const boxes = positions.map(([left, top]) => ({ left, top, width, height })).filter(isInside);
    const box =
      boxes.find((box) => !occupied.intersects(box)) ??
      (required.has(mark) && boxes.find((box) => !reserved.intersects(box)));
    if (!box) continue;
    occupied.add(box);
    reserved.add(box);
    occupied.add(getDotBox(mark));
    placed.push({ ...box, mark });
  }
  return placed;
}
